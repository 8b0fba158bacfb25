"""The Llama 3 model, the one training loop with its objectives, and evaluation.

`training.pretrain.train` trains a recipe, and `training.loop.trainer.train_objective` any objective. No package here
imports its modules, so that settings and the records of a run can be read without torch.
"""

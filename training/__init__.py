"""The Llama 3 model, its loader, trainer and evaluation.

`training.pretrain.train` runs a recipe, and `training.evaluation` measures the result. Nothing is imported here, so
that settings, plans and the records of a run can be read without torch.
"""

"""The model and optimizer that an attempt begins with."""

from pathlib import Path

from training.huggingface.weights import import_weights
from training.loop.learner import Learner, lay_out_model
from training.loop.planning import Plan
from training.outputs.checkpoints import load_checkpoint
from training.outputs.records import RunSummary
from training.parallelism.batch_split import Split
from training.parallelism.cluster import Cluster
from training.settings import HardwareSettings


def restore_learner(
    plan: Plan, summary: RunSummary, hardware: HardwareSettings, cluster: Cluster, split: Split, folder: Path
) -> Learner:
    model = lay_out_model(plan.objective, summary.architecture, hardware, cluster)
    if plan.objective.start:
        plan.objective.fill(model, cluster.device)
    elif plan.pretrained:
        import_weights(model, plan.pretrained, cluster.device)
    elif plan.checkpoint:
        model.allocate(cluster.device)
    else:
        model.initialize(cluster.device, plan.settings.seed)
    learner = Learner(model, plan.objective, plan.settings.optimizer, cluster)
    if plan.objective.start:
        plan.objective.begin(learner, split, folder, summary)
    if any(step <= summary.step for step in plan.schedule.averaged_steps):
        learner.average.allocate()
    with cluster.failing_together():
        if plan.checkpoint:
            load_checkpoint(learner.state(), plan.checkpoint)
    return learner

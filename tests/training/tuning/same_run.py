import numpy as np
import torch
from safetensors.torch import load_file

from training.outputs.records import read_metrics, read_summary


def assert_same_tuning(folder, other, tolerance=0.0):
    def numbers(run):
        steps = [[m.tokens, m.loss, m.gradient_norm] for m in read_metrics(run)]
        loss = read_summary(run).tuning.figures["loss"]
        return [*steps, [loss.before.value, loss.after.value, loss.after.high]]

    np.testing.assert_allclose(numbers(folder), numbers(other), rtol=tolerance)
    weights = (load_file(run / "model" / "model.safetensors") for run in (folder, other))
    torch.testing.assert_close(*weights, rtol=0, atol=tolerance)

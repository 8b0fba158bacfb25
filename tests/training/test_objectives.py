"""The loop trains an objective that it has never heard of."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from fodder.reports import write_report
from fodder_core.errors import FodderError
from tests.training.rating import BATCH, STEPS, Rater, Rating, example
from training.batches import pack
from training.loop.trainer import train_objective
from training.outputs.records import read_metrics, read_summary
from training.pretrain import train


def test_it_learns_and_its_own_measures_reach_the_logs_and_the_report(rated):
    summary, metrics = read_summary(rated), read_metrics(rated)
    assert (summary.objective, summary.status, summary.step, summary.tokens) == ("rating", "finished", STEPS, 600)
    assert metrics[0].extras["accuracy"] < 0.8 < metrics[-1].extras["accuracy"] == 1
    assert summary.sources["digits"].validation_extras == {"accuracy": 1}
    assert summary.sources["digits"].validation_loss < metrics[0].loss / 2
    with open(write_report(rated)) as page:
        assert "<h3>Accuracy</h3>" in page.read()


def test_the_logged_loss_and_the_gradient_are_those_of_the_mean_over_its_terms(rated):
    model = Rater(read_summary(rated).architecture, torch.float32)
    model.initialize(torch.device("cpu"), seed=0)
    batch = pack([example(number) for number in range(BATCH)], 10)
    scores = model.score(model.encode(batch))[1::2, 0]
    loss = F.binary_cross_entropy_with_logits(scores, torch.from_numpy(batch.targets[1::2]).float())
    loss.backward()
    norm = np.linalg.norm([weight.grad.norm() for weight in model.parameters() if weight.grad is not None])
    first = read_metrics(rated)[0]
    assert (first.loss, first.gradient_norm) == pytest.approx((loss.item(), norm), rel=1e-5)


def test_it_resumes_bit_for_bit(rated, recipe, settings, tmp_path, assert_same_rating):
    assert train_objective(Rating(recipe.tokenizer), tmp_path, settings(), stop_at_tokens=250).step == 5
    train_objective(Rating(recipe.tokenizer), tmp_path, settings())
    assert_same_rating(tmp_path)


def test_its_folder_is_not_resumed_with_other_data_or_another_objective(rated, recipe, settings):
    with pytest.raises(FodderError, match="other data"):
        train_objective(Rating(recipe.tokenizer, "second"), rated, settings())
    with pytest.raises(FodderError, match="a run of rating, not of pretraining"):
        train(recipe, rated, settings())

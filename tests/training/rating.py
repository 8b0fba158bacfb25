"""An objective from outside the package: a scalar head learns which tokens are high, and reports its accuracy."""

from collections import Counter

import numpy as np
import torch
import torch.nn.functional as F

from training.batches import IGNORED, Piece
from training.loop.schedule import Phase
from training.model.llama import Llama, Projection, whole
from training.objectives.objective import LOSS, Objective, Work
from training.outputs.records import SourceUse

LENGTH, BATCH, STEPS = 10, 5, 12


class Rater(Llama):
    def __init__(self, architecture, dtype):
        super().__init__(architecture, dtype)
        self.score = Projection(architecture.width, 1)


def example(number):
    """Only every second token is rated, so the loss has fewer terms than the batch has tokens."""
    tokens = np.random.default_rng(number).integers(1, 9, LENGTH)
    return Piece(tokens, np.where(np.arange(LENGTH) % 2, tokens > 4, IGNORED))


class Rating(Objective):
    name = "rating"

    def __init__(self, tokenizer, fingerprint="first"):
        self.tokenizer, self.fingerprint = tokenizer, fingerprint
        tokens = STEPS * BATCH * LENGTH
        self.phases = [Phase("rate", "main", tokens, STEPS * BATCH, LENGTH, BATCH)]
        self.sources = {"digits": SourceUse(unique_tokens=tokens, planned_tokens=tokens)}

    def build_model(self, architecture, dtype):
        return Rater(architecture, dtype)

    def work(self, step, split, run):
        return self._deal(step.sequences, split)

    def held_out(self, split, run):
        return [("digits", self._deal(range(1000, 1007), split))]

    def loss(self, model, hidden, batch):
        scores, targets = hidden @ whole(model.score.weight)[0], model.own_slice(batch.targets)
        rated = targets != IGNORED
        losses = F.binary_cross_entropy_with_logits(scores, (targets == 1).float(), reduction="none")
        return {LOSS: (losses * rated).sum(), "accuracy": torch.sum(rated & ((scores > 0) == targets))}

    def _deal(self, numbers, split):
        batches = split.batches(numbers, BATCH, LENGTH, lambda number: [example(number)])
        terms = sum(int((batch.targets != IGNORED).sum()) for batch in batches)
        return Work(batches, terms, len(numbers) * LENGTH // 2, Counter(digits=2 * terms))

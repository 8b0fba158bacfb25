"""The loss on a fixed sample of each source's held-out documents, taken by all ranks during a run."""

from mixes.documents import Documents
from mixes.recipe import Recipe
from training.batches import Piece
from training.loop.schedule import Phase
from training.objectives.objective import Work
from training.objectives.pretraining.streams import SourceStream
from training.parallelism.batch_split import Split
from training.settings import ValidationSettings


class Validation:
    def __init__(self, recipe: Recipe, settings: ValidationSettings) -> None:
        held_out = {name: Documents(source.validation) for name, source in sorted(recipe.sources.items())}
        self._documents = {name: documents for name, documents in held_out.items() if len(documents)}
        self._tokens = min(settings.tokens, recipe.tokens // 10 // max(1, len(self._documents)))
        self._start_id = recipe.tokenizer.eos_id

    def measure(self, phase: Phase, split: Split) -> dict[str, Work]:
        """In batches of the shape that the phase trains on, which is known to fit."""
        return {name: self._measure_source(name, phase, split) for name in self._documents if self._tokens}

    def _measure_source(self, name: str, phase: Phase, split: Split) -> Work:
        stream = SourceStream(self._documents[name], self._start_id, "validation")
        tokens, length = min(self._tokens, self._documents[name].tokens), phase.sequence_length

        def read(number: int) -> list[Piece]:
            return list(stream.read(number * length, min(length, tokens - number * length)))

        batches = split.batches(range(-(-tokens // length)), phase.batch_sequences, length, read)
        return Work(batches, sum(int((batch.targets >= 0).sum()) for batch in batches))

"""What the proxies are judged on: validation sources, the user's own text, and benchmark answers."""

from collections.abc import Iterator, Mapping

import numpy as np

from fodder.experiments.settings import ExperimentSettings
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.tables import column_key
from mixes.documents import Documents, Part, sample_parts
from mixes.laws.mixing import importance
from mixes.recipe import Source, TokenizerInfo
from mixes.stored import Stored, absolute
from mixes.tokenizer import Encoder
from training.evaluation.questions import read_questions
from training.evaluation.texts import read_texts


class TargetFile(Stored):
    path: str
    sha256: str

    def verified(self) -> str:
        if storage.sha256(self.path) != self.sha256:
            raise FodderError(
                f"{self.path} has changed since the experiment began. Run the experiment's command again."
            )
        return self.path


class Targets(Stored):
    validation: dict[str, list[Part]]
    texts: dict[str, TargetFile]
    benchmarks: dict[str, TargetFile]
    max_tokens: int
    max_questions: int

    @property
    def own(self) -> list[str]:
        return [*self.texts, *self.benchmarks]

    @property
    def names(self) -> list[str]:
        return [*self.validation, *self.own]

    def shares(self, wanted: Mapping[str, float]) -> dict[str, float]:
        return dict(zip(self.names, importance(self.names, dict(wanted)).tolist(), strict=True))

    def own_passages(self, tokenizer: TokenizerInfo) -> Iterator[np.ndarray]:
        """The tokens of each text, and of each question and right answer, apart and together."""
        for file in self.texts.values():
            yield from Encoder(tokenizer).encode(read_texts(file.path))
        for file in self.benchmarks.values():
            pairs = [(question.prompt, question.choices[question.right]) for question in read_questions(file.path)]
            yield from Encoder(tokenizer).encode([text for pair in pairs for text in (*pair, "".join(pair))])

    def validation_passages(self) -> Iterator[np.ndarray]:
        for parts in self.validation.values():
            yield from Documents(parts)


def choose_targets(sources: Mapping[str, Source], settings: ExperimentSettings) -> Targets:
    """Every source that has validation documents, and the user's files. Names are spelled as in a run table."""
    validation = {
        column_key(name): sample_parts(source.validation, settings.evaluation_tokens)
        for name, source in sources.items()
        if source.validation
    }
    targets = Targets(
        validation=validation,
        texts=_files(settings.texts),
        benchmarks=_files(settings.benchmarks),
        max_tokens=settings.evaluation_tokens,
        max_questions=settings.evaluation_questions,
    )
    if not targets.names:
        raise FodderError("There is nothing to evaluate on: no source has validation documents. Give --text FILE.")
    if twice := [name for name in targets.own if targets.names.count(name) > 1]:
        raise FodderError(f'Two targets are called "{twice[0]}". Give the file another name, as NAME=FILE.')
    return targets


def _files(paths: Mapping[str, str]) -> dict[str, TargetFile]:
    return {
        column_key(name): TargetFile(path=absolute(path), sha256=storage.sha256(path)) for name, path in paths.items()
    }

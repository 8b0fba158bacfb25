"""A sample of the inputs' text, to train a tokenizer on and to measure it."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from pydantic import Field

from curation.reading import InputSettings
from fodder_core.errors import FodderError
from fodder_core.settings import Settings
from pipelines.tokenize.holdout import DRAWS, draw_of
from pipelines.tokenize.inputs import Task, plan_tasks
from pipelines.tokenize.settings import TokenizeSettings
from pipelines.tokenize.texts import Text, read_texts

_MAX_TASKS = 256
_HELD_OUT_SHARE = 0.1
_READ_FOR_EACH_KEPT = 8
# BPE's time grows with the square of a word's length, and a book should not outvote a thousand pages.
_EXCERPT = 20_000


class SampleSettings(Settings):
    """What `fodder tokenizer train` reads."""

    eos_token: str | None = None
    """With `--extend`, the token that ends a document. By default, the tokenizer's end of text."""
    sample_characters: int = Field(default=200_000_000, ge=1)
    """The most text that is sampled, from all over the inputs. It is held in memory."""
    input: InputSettings = InputSettings()
    """How outside data sets are read."""


@dataclass
class Sample:
    training: list[str] = field(default_factory=list)
    held_out: list[tuple[str, str]] = field(default_factory=list)
    """Language and text."""


def sample_texts(inputs: Sequence[str], settings: SampleSettings | None = None, learn_english: bool = True) -> Sample:
    """Sample tasks spread over the inputs, in proportion to their size. A tenth of it is held out."""
    settings, sample = settings or SampleSettings(), Sample()
    tasks = _spread(plan_tasks([str(name) for name in inputs], TokenizeSettings(input=settings.input)).tasks)
    # The smallest go first, so that what they leave of their quota goes to the rest.
    characters, stored = settings.sample_characters, sum(task.size for task in tasks)
    for task in sorted(tasks, key=lambda task: task.size):
        characters -= _take(task, characters * task.size / max(1, stored), settings, learn_english, sample)
        stored -= task.size
    if not sample.training:
        kind = "text" if learn_english else "text in other languages than English"
        raise FodderError(f"The inputs hold no {kind} to train a tokenizer on. For HTML, run `fodder curate` first.")
    return sample


def _spread(tasks: list[Task]) -> list[Task]:
    return tasks[:: -(-len(tasks) // _MAX_TASKS) or 1]


def _take(task: Task, quota: float, settings: SampleSettings, learn_english: bool, sample: Sample) -> int:
    """Add a task's share to the sample, and return how many characters were kept."""
    kept = 0
    for _, is_held_out, language, text in _choose(task, quota, settings):
        if is_held_out:
            sample.held_out.append((language, text))
        elif learn_english or language != "en":
            sample.training.append(text)
        else:
            continue
        kept += len(text)
    return kept


def _choose(task: Task, quota: float, settings: SampleSettings) -> list[tuple[int, bool, str, str]]:
    """Fill the quota by lot. A shard has its inputs one after another, so its first texts would miss the later ones."""
    chosen: list[tuple[int, bool, str, str]] = []
    read = size = 0
    for item in read_texts(task, settings.input):
        if read >= _READ_FOR_EACH_KEPT * quota:
            break
        if isinstance(item, Text):
            text, content = item.text[:_EXCERPT], item.text.encode()
            read, size = read + len(text), size + len(text)
            is_held_out = draw_of(content) < _HELD_OUT_SHARE * DRAWS
            heapq.heappush(chosen, (draw_of(b"lot" + content), is_held_out, item.cell.language or "unknown", text))
            while size - len(chosen[0][-1]) >= quota:
                size -= len(heapq.heappop(chosen)[-1])
    return chosen

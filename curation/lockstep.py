"""Taking a few documents through each step together.

One document's way runs through more code and tables than a core's caches hold. A step that is repeated for the next
document finds them warm, which saves about a third of the time. So that the work still reads as one document's, it is
written as a generator, which yields where a step starts.
"""

from collections.abc import Generator, Iterable
from typing import TypeVar

T = TypeVar("T")

Steps = Generator[None, None, T]


def run_alone(steps: Steps[T]) -> T:
    return run_together([steps])[0]


def run_together(batch: Iterable[Steps[T]]) -> list[T]:
    """Each one's result, in order."""
    waiting, results = dict(enumerate(batch)), {}
    while waiting:
        for number, steps in list(waiting.items()):
            try:
                next(steps)
            except StopIteration as end:
                results[number] = end.value
                del waiting[number]
    return [results[number] for number in range(len(results))]

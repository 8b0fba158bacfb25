"""The benchmarks as arrays: compiled once on the driver, mapped into memory by workers."""

import json
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from curation.array_file import locate, map_arrays, pack_arrays
from curation.decontamination.examples import Benchmark, read_benchmarks
from curation.decontamination.grams import MATCH_GRAM, REPORT_GRAM, covered_words, hash_grams
from curation.decontamination.passages import Passages, find_passages, grams_within, starts_of
from curation.decontamination.settings import DecontaminationSettings
from curation.document import Drop
from fodder_core.errors import FodderError

if TYPE_CHECKING:
    from curation.words import Words

_FORMAT_VERSION = 1
# A short question is another question with one word changed, so up to this many telling words must all be there.
_ALL_OF = 8
# With fewer telling words than this, the rest of it must be there too.
_VERBATIM_BELOW = 4


def compile_benchmarks(settings: DecontaminationSettings) -> bytes:
    """Read the benchmarks, and return the file that `BenchmarkIndex` opens."""
    benchmarks = read_benchmarks(settings)
    if not benchmarks:
        raise FodderError("There are no benchmarks to look for. Name one with --benchmarks FILE.")
    examples = [example for benchmark in benchmarks for example in benchmark.examples]
    passages, firsts = find_passages(examples)
    records = [json.dumps([example.name, example.row]).encode() for example in examples]
    arrays = {
        "words": passages.words,
        "telling": passages.telling.view(np.uint8),
        "passage_starts": passages.starts,
        "first_passages": firsts,
        "records": np.frombuffer(b"".join(records), np.uint8),
        "record_starts": starts_of([len(record) for record in records]),
        **_index_grams(passages),
    }
    findable = np.logical_or.reduceat(passages.findable, firsts[:-1]).tolist()
    notes = {"min_overlap": settings.min_overlap, "benchmarks": _describe(benchmarks, findable)}
    return pack_arrays(arrays, notes, _FORMAT_VERSION)


def _index_grams(passages: Passages) -> dict[str, np.ndarray]:
    """The different 8-grams in order and, for each, the passages that it leads to."""
    every, inside = grams_within(passages.words, passages.owners)
    order = np.flatnonzero(inside)[every[inside].argsort(kind="stable")]
    every, owners, seeds = every[order], passages.owners[order], passages.seeds[order]
    grams = np.concatenate([every[:1], every[1:][every[1:] != every[:-1]]])
    lead_starts = np.append(every[seeds].searchsorted(grams), seeds.sum())
    return {"grams": grams, "leads": owners[seeds], "lead_starts": lead_starts}


def _describe(benchmarks: list[Benchmark], findable: list[bool]) -> list[dict[str, Any]]:
    starts = starts_of([len(benchmark.examples) for benchmark in benchmarks]).tolist()
    return [
        {
            "name": benchmark.name,
            "fields": benchmark.fields,
            "first": first,
            "examples": end - first,
            "too_plain": findable[first:end].count(False),
        }
        for benchmark, first, end in zip(benchmarks, starts, starts[1:], strict=False)
    ]


class BenchmarkIndex:
    """The compiled benchmarks. Examples are numbered through all of them, in order."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._arrays, notes = map_arrays(path, _FORMAT_VERSION)
        self._min_overlap: float = notes["min_overlap"]
        self.benchmarks: list[dict[str, Any]] = notes["benchmarks"]

    @property
    def warnings(self) -> list[str]:
        return [
            f"{benchmark['too_plain']:,} of the {benchmark['examples']:,} examples of {benchmark['name']} are too "
            "short or too plain to be told from ordinary text, and drop nothing."
            for benchmark in self.benchmarks
            if benchmark["too_plain"]
        ]

    def check(self, words: "Words") -> tuple[Drop | None, np.ndarray]:
        """Return the drop if the document holds an example, and the sorted numbers of the 8-grams that it holds."""
        # Sorted queries walk the table in one direction, which spares the cache.
        places, found = locate(self._arrays["grams"], np.sort(hash_grams(words.hashes, REPORT_GRAM)))
        seen = np.unique(places[found]).astype(np.int32)
        leads = self._leads(seen)
        if not leads:
            return None, seen
        grams = np.sort(hash_grams(words.hashes, MATCH_GRAM))
        overlap, passage = max((self._overlap(passage, grams), -passage) for passage in leads)
        return (Drop("benchmark_overlap", self._describe_match(-passage, overlap)) if overlap else None), seen

    def example(self, number: int) -> tuple[str, str]:
        """An example's name, and its row as JSON."""
        name, row = json.loads(self._slice("records", "record_starts", number).tobytes())
        return name, row

    def measure(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each example, the share of its words that lie in `seen` 8-grams; and the same for its question."""
        words, starts, firsts = (self._arrays[name] for name in ("words", "passage_starts", "first_passages"))
        lengths = np.diff(starts)
        owners = np.repeat(np.arange(len(lengths)), lengths)
        grams, inside = grams_within(words, owners)
        found = inside & locate(self._arrays["grams"][np.unique(seen)], grams)[1]
        covered, telling = covered_words(found, REPORT_GRAM, len(words)), self._arrays["telling"].view(bool)
        held, telling_held, all_telling = (
            np.bincount(owners[marked], minlength=len(lengths)) for marked in (covered, covered & telling, telling)
        )
        shares = held / lengths.clip(1)
        # Any large corpus has "which of the following is not an example of", and that is most of a short question.
        of_questions = np.where(2 * telling_held > all_telling, shares, 0)
        of_questions[firsts[:-1][np.diff(firsts) > 1]] = 0
        return shares[firsts[:-1]], np.maximum.reduceat(of_questions, firsts[:-1])

    def _slice(self, values: str, starts: str, number: int) -> np.ndarray:
        return self._arrays[values][self._arrays[starts][number] : self._arrays[starts][number + 1]]

    def _leads(self, seen: np.ndarray) -> set[int]:
        return {passage for gram in seen.tolist() for passage in self._slice("leads", "lead_starts", gram).tolist()}

    def _overlap(self, passage: int, document_grams: np.ndarray) -> float:
        """The share of the passage that the document holds, or 0 if too few words or telling words are there."""
        words = self._slice("words", "passage_starts", passage)
        telling = self._slice("telling", "passage_starts", passage).view(bool)
        covered = covered_words(locate(document_grams, hash_grams(words, MATCH_GRAM))[1], MATCH_GRAM, len(words))
        total, held, overlap = telling.sum(), covered[telling].sum(), float(covered.mean())
        needed = 1 if total < _VERBATIM_BELOW else self._min_overlap
        enough = held >= min(total, _ALL_OF) and min(overlap, held / total) >= needed
        return overlap if enough else 0.0

    def _describe_match(self, passage: int, overlap: float) -> str:
        number = int(self._arrays["first_passages"].searchsorted(passage, side="right")) - 1
        benchmark = next(benchmark for benchmark in reversed(self.benchmarks) if benchmark["first"] <= number)
        part = "example" if passage == self._arrays["first_passages"][number] else "question"
        return f"{benchmark['name']}, {self.example(number)[0]}: {overlap:.0%} of the {part}"

"""Asking the judge about each sampled document, into a file that a later run continues."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

from classifiers.annotation.judges import Judge, Refused
from classifiers.annotation.label_file import LabelFile
from classifiers.annotation.sampling import Sampled
from fodder_core.errors import FodderError

_REFUSALS_IN_A_ROW = 20


@dataclass
class Outcome:
    labels: Counter[str | int | None] = field(default_factory=Counter)
    """Of the whole sample, earlier runs included. None counts the whole answers that name no label."""
    cut_off: int = 0
    withheld: int = 0
    """Answers that were empty, or that the server filtered or broke off."""
    reused: int = 0
    refusals: list[str] = field(default_factory=list)


def annotate(
    documents: Sequence[Sampled], judge: Judge, file: LabelFile, on_progress: Callable[[int], None] = lambda done: None
) -> Outcome:
    """Ask about the documents that `file` has no whole answer for."""
    waiting = [document for document in documents if file.needs(document, judge.max_tokens)]
    outcome = Outcome(reused=len(documents) - len(waiting))
    stopped = threading.Event()

    def ask(document: Sampled) -> str | None:
        try:
            if not stopped.is_set():
                file.add(document, judge.ask(file.rubric.prompt(document.text)), judge.max_tokens)
        except Refused as refusal:
            return str(refusal)
        except BaseException:
            stopped.set()
            raise
        return None

    # Leaving the pool waits for the requests in flight, whose answers are paid for.
    with ThreadPoolExecutor(judge.concurrency) as pool:
        try:
            in_a_row = 0
            for done, future in enumerate(as_completed([pool.submit(ask, each) for each in waiting]), 1):
                refusal = future.result()
                outcome.refusals += [refusal] if refusal else []
                in_a_row = in_a_row + 1 if refusal else 0
                if in_a_row == _REFUSALS_IN_A_ROW and not file.judgments:
                    break
                on_progress(outcome.reused + done)
        finally:
            stopped.set()
    if outcome.refusals and not file.judgments:
        raise FodderError(f"The judge refused every document so far. Check --model.\n{outcome.refusals[-1]}")
    for judgment in filter(None, (file.judgments.get(document.id) for document in documents)):
        if judgment.is_whole:
            outcome.labels[judgment.label] += 1
        elif judgment.cut_at:
            outcome.cut_off += 1
        else:
            outcome.withheld += 1
    return outcome

"""Whether a solution's final answer is equivalent to the known one (Llama 3, 4.3.3)."""

import functools
import json
import math
import os
import queue
import re
import signal
import subprocess
import sys
import threading
from decimal import Decimal
from pathlib import Path

from curation.verifiers.final_answers import final_answer, marked_answer
from curation.verifiers.verdict import BadTask, Verdict, shorten
from fodder_core.errors import FodderError

__all__ = ["check_math", "final_answer", "same_answer"]

SECONDS = 5.0
"""Of CPU time, for one comparison."""
_MAX_CHARS = 1000

_DECIMAL = re.compile(r"-?(?:[1-9]\d{0,2}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:e[-+]?\d{1,3})?")
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(?!\d{3}$)(\d+)$")
_ONE_NUMBER = re.compile(r"-?(?:\d*[./]\d+|\\[dt]?frac[{}\d]+)")
_SCALES = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALED = re.compile(rf"(-?[\d.]+) ?(?:\\text\{{ ?)?({'|'.join(_SCALES)})\b[ a-z]*\}}?")
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^\$+(.+?)\$+$|^\\\((.+)\\\)$", r"\1\2"),
        (r"\\?[$€£]|\\!", ""),
        (r"\{,\}|(?<=\d)\\,(?=\d{3})", ","),
        ("−", "-"),
        (r"(?<=\d)\s(?=\d{3}(?![\d/]))", ""),
        (rf"^(-?[\d.,]+) (?!{'|'.join(_SCALES)}|hundred|dozen|sqrt|percent)[a-z]{{4,}}$", r"\1"),
        (r"\*\*", "^"),
        (r"(?:(?<!\\)sqrt|√)(?:\(([^()]*)\)|(\d+))", r"\\sqrt{\1\2}"),
        (r"(?<![\\A-Za-z])pi\b|π", r"\\pi "),
        (r"^(-?\d+) (\d+)/(\d+)$", r"\1\\frac{\2}{\3}"),
    )
]
# Each holds SymPy in memory, and hundreds of threads may be asking.
_WORKERS = threading.Semaphore(min(8, os.cpu_count() or 1))
_idle: queue.SimpleQueue[subprocess.Popen[str]] = queue.SimpleQueue()


def check_math(response: str, answer: str | float) -> Verdict:
    """`answer` is the answer alone, or a solution that boxes or announces it."""
    known = known_answer(answer)
    if (given := final_answer(response)) is None:
        return Verdict(False, "The response has no final answer.")
    same = _compare(known, given)
    relation = {True: "equals", False: "is not", None: "is too large to compare with"}[same]
    return Verdict(bool(same), f"{shorten(given)} {relation} {shorten(known)}")


def same_answer(known: str, given: str) -> bool:
    return bool(_compare(known, given))


def known_answer(answer: object) -> str:
    if isinstance(answer, list | tuple) and answer:
        raise BadTask("The answer is a list. Write it as one text, such as 1, 2 or (1, 2).")
    if not isinstance(answer, str | int | float | Decimal) or (isinstance(answer, float) and math.isnan(answer)):
        raise BadTask("The answer is missing, or is neither a text nor a number.")
    if not (text := str(answer).strip()):
        raise BadTask("The answer is empty.")
    if len(known := marked_answer(text) or text) > _MAX_CHARS:
        raise BadTask(f"The answer is over {_MAX_CHARS:,} characters. In a solution, put it in \\boxed{{}}.")
    return known


@functools.lru_cache(maxsize=4096)
def _compare(known: str, given: str) -> bool | None:
    """None where the limits leave it open."""
    if max(len(known), len(given)) > _MAX_CHARS:
        return None
    known, given = _respell(known), _respell(given)
    # "0,5" is a decimal beside one number, and otherwise a list.
    if _ONE_NUMBER.fullmatch(given):
        known = _DECIMAL_COMMA.sub(r"\1.\2", known)
    elif _ONE_NUMBER.fullmatch(known):
        given = _DECIMAL_COMMA.sub(r"\1.\2", given)
    if known == given:
        return bool(known)
    if _DECIMAL.fullmatch(known) and _DECIMAL.fullmatch(given):
        first, second = (Decimal(number.replace(",", "")) for number in (known, given))
        # What a program prints for a fraction can be off in its last digits. Whole numbers must be exact.
        return first == second or ("." in known + given and abs(first - second) < _slack(first))
    with _WORKERS:
        return _ask_worker(known, given)


def _respell(answer: str) -> str:
    answer = answer.strip()
    for pattern, replacement in _SPELLINGS:
        answer = pattern.sub(replacement, answer).strip()
    if (scaled := _SCALED.fullmatch(answer)) and _DECIMAL.fullmatch(scaled[1]):
        return f"{Decimal(scaled[1]).scaleb(_SCALES[scaled[2]]):f}"
    return answer


def _ask_worker(known: str, given: str) -> bool | None:
    """math-verify's own timeout works on the main thread alone, and can't stop one huge power. A process's can."""
    try:
        worker = _idle.get_nowait()
    except queue.Empty:
        command = [sys.executable, "-P", str(Path(__file__).with_name("math_worker.py"))]
        worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0)
    print(json.dumps([known, given, SECONDS]), file=worker.stdin, flush=True)
    if worker.stdout and (said := worker.stdout.readline()):
        _idle.put(worker)
        return json.loads(said)
    worker.communicate()
    if worker.returncode != -signal.SIGPROF:
        raise FodderError(f"The process that compares answers ended with status {worker.returncode}. Run again.")
    return None


def _slack(number: Decimal) -> Decimal:
    return min(abs(number), Decimal(1000)) / 10**12

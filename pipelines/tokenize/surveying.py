"""A task's first pass: hash its texts, so that validation text can be chosen over all tasks, and count the rest."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ValidationError

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.selection import Cell
from pipelines.tokenize.holdout import CellDraws, Survey, draw_of, survey
from pipelines.tokenize.inputs import Task
from pipelines.tokenize.texts import LeftOut, Reader, Text

_DRAW = np.dtype("<u8")


class SurveyReceipt(BaseModel):
    """Written after a task's draws."""

    cells: list[CellDraws] = []
    draws: int = 0
    left_out: dict[str, int] = {}
    examples: dict[str, str] = {}
    """Where the first record that was left out for each reason is."""


def survey_texts(items: Iterable[Text | LeftOut]) -> tuple[np.ndarray, SurveyReceipt]:
    receipt = SurveyReceipt()

    def documents() -> Iterator[tuple[Cell, int]]:
        for item in items:
            if isinstance(item, Text):
                yield item.cell, draw_of(item.text.encode())
            else:
                receipt.left_out[item.reason] = receipt.left_out.get(item.reason, 0) + 1
                receipt.examples.setdefault(item.reason, item.place)

    draws, receipt.cells = survey(documents())
    receipt.draws = len(draws)
    return draws, receipt


@dataclass(frozen=True)
class Surveyor:
    step: str
    reader: Reader

    def write(self, task: Task, superseded: Container[int]) -> None:
        draws, receipt = survey_texts(self.reader.read(task, superseded))
        storage.write_bytes(self._path(task, "draws"), draws.astype(_DRAW).tobytes())
        storage.write_bytes(self._path(task, "json"), receipt.model_dump_json().encode())

    def receipt(self, task: Task) -> SurveyReceipt | None:
        """If the task is done."""
        try:
            receipt = self._receipt(task)
            return receipt if storage.stat(self._path(task, "draws")).size == receipt.draws * _DRAW.itemsize else None
        except (FodderError, ValidationError):
            return None

    def read(self, task: Task) -> Survey:
        return Survey(np.frombuffer(storage.read_bytes(self._path(task, "draws")), _DRAW), self._receipt(task).cells)

    def _receipt(self, task: Task) -> SurveyReceipt:
        return SurveyReceipt.model_validate_json(storage.read_bytes(self._path(task, "json")))

    def _path(self, task: Task, suffix: str) -> str:
        return storage.join(self.step, f"{self.reader.key(task)}.{suffix}")

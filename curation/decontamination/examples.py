"""Read benchmarks, and find the question and the answers in their rows."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from curation.decontamination.chats import turns_of
from curation.decontamination.settings import DecontaminationSettings
from curation.decontamination.wordings import fewest_sharers, find_wordings
from curation.reading.folders import Folder
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.tables import Row, Table, column_key, iter_rows

_SUFFIX = re.compile(r"\.(?:jsonl?|ndjson|csv|tsv|parquet|pq)(?:\.(?:gz|bz2|xz|zstd?))?$", re.IGNORECASE)
_QUESTIONS = (
    "question", "question_text", "question_stem", "query", "prompt", "problem", "problem_statement", "goal", "ctx",
    "input", "inputs", "instruction", "user_prompt", "turns", "sentence", "premise", "text", "context", "passage",
)  # fmt: skip
_ALSO_QUESTIONS = ("question", "query", "prompt", "problem", "input", "inputs", "instruction", "user_prompt")
_IDS = ("id", "task_id", "question_id", "ind", "idx", "uid")
_ANSWER = re.compile(r"(?:choice|option|answer|ending|sol|solution|target|hypothesis)s?_?[0-9a-j]?|[a-e]")
_LABEL = re.compile(
    r"(?:.*_)?(?:u?u?id|ind|idx|url|label|subject|category|type|source|split|level|topic|license)"
    r"|system(?:_?(?:prompt|message|instruction))?"
)
_FEWEST_WORDS_OF_A_TEXT = 4


@dataclass(frozen=True)
class Example:
    name: str
    """Such as `line 7` or `line 7 (HumanEval/6)`."""
    questions: list[str]
    """The question, then its other wordings and the user's earlier turns. Each alone gives the example away."""
    answers: list[str]
    """The choices, solutions and any other text."""
    row: str
    """The whole row as JSON, for the clean subset."""


@dataclass(frozen=True)
class Benchmark:
    name: str
    fields: list[str]
    examples: list[Example]


@dataclass
class _Prompt:
    questions: list[str] = field(default_factory=list)
    """Of a chat, the user's last turn."""
    earlier: list[str] = field(default_factory=list)
    system: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)


def read_benchmarks(settings: DecontaminationSettings) -> list[Benchmark]:
    paths = list(dict.fromkeys(path for address in settings.benchmarks for path in _files(address)))
    named = [name.strip() for item in settings.fields for name in item.split(",")]
    tables = [_read_rows(path, named) for path in paths]
    for name in named:
        if not any(table.find(name) for table in tables):
            columns = ", ".join(dict.fromkeys(column for table in tables for column in table.columns))
            raise FodderError(f'No benchmark has the field "{name}" of decontamination.fields. They have: {columns}.')
    return [_read_benchmark(name, table, named) for name, table in zip(_names(paths), tables, strict=True)]


def _files(address: str) -> list[str]:
    if _SUFFIX.search(address) or address.startswith(("http://", "https://")):
        return [address]
    return [file.path for file in Folder(address).files() if _SUFFIX.search(file.path)] or [address]


def _names(paths: list[str]) -> list[str]:
    """Each file's stem, with its folder and then a number where stems are shared, as by two test.jsonl."""
    stems = [_SUFFIX.sub("", storage.name(path)) for path in paths]
    shared, taken = Counter(stems), set()
    names: list[str] = []
    for path, stem in zip(paths, stems, strict=True):
        name = re.sub(r"[^\w.-]+", "_", f"{PurePosixPath(path).parent.name}_{stem}" if shared[stem] > 1 else stem)
        while name.lower() in taken:
            name += f"_{len(names) + 1}"
        taken.add(name.lower())
        names.append(name)
    return names


def _read_rows(path: str, named: list[str]) -> Table:
    """Every row is an example, even one that reads like a row of totals."""
    if not (rows := list(iter_rows(path, named))):
        raise FodderError(f"{storage.redact(path)} has no rows of data.")
    return Table(path, list(dict.fromkeys(name for row in rows for name in row.values)), rows)


def _read_benchmark(name: str, table: Table, named: list[str]) -> Benchmark:
    fields = [column for each in named if (column := table.find(each))] or _find_fields(table)
    prompts = _without_shared([_read_prompt(row, fields) for row in table.rows])
    if not any(re.search(r"\w", question) for questions, _ in prompts for question in questions):
        raise FodderError(
            f"{storage.redact(table.path)} has no field that holds the questions' text. "
            f"Its fields are: {', '.join(table.columns)}. Name it with --set decontamination.fields=NAME"
        )
    wordings = find_wordings(questions[0] for questions, _ in prompts)
    others = find_wordings(question for questions, _ in prompts for question in questions[1:])
    id_column, examples = table.find(*_IDS), []
    for row, ((first, *later), answers) in zip(table.rows, prompts, strict=True):
        identifier = row.get(id_column) if id_column else None
        place = f"{row.unit} {row.line}" + ("" if identifier in (None, "") else f" ({identifier!s:.60})")
        questions = dict.fromkeys([*wordings[first], *(wording for each in later for wording in others[each])])
        examples.append(Example(place, list(questions), answers, json.dumps(row.values, default=str)))
    return Benchmark(name, fields, examples)


def _find_fields(table: Table) -> list[str]:
    """The question's field, then the other fields that hold text."""
    for column in table.columns:
        if len(column.split()) > 6:
            raise FodderError(
                f'{storage.redact(table.path)} starts with an example. Add a header row, such as "question,answer".'
            )
    sample = table.rows[:: max(1, len(table.rows) // 200)]
    values = {column: [row.get(column) for row in sample] for column in table.columns}
    length = {column: sum(map(_length, values[column])) / len(sample) for column in table.columns}
    texts = [column for column in table.columns if length[column] and not _LABEL.fullmatch(column_key(column))]
    long = [column for column in texts if length[column] >= _FEWEST_WORDS_OF_A_TEXT]
    known = [found for found in map(table.find, _QUESTIONS) if found and found in texts]
    chats = [column for column in texts if any(map(turns_of, values[column]))]
    # A field that is the same in every row is an instruction.
    fixed = [column for column in long if all(value == values[column][0] for value in values[column])]
    question = sorted([*known, *chats, *long], key=lambda column: column in fixed)[:1]
    others = (
        column
        for column in texts
        if _ANSWER.fullmatch(column_key(column)) or (column in (*long, *chats) and column not in fixed)
    )
    return list(dict.fromkeys([*question, *others])) if question else []


def _length(value: Any) -> float:
    """Roughly in words, even where a script has no spaces."""
    return sum(len(text.split()) if text.isascii() else len(text.encode()) / 6 for text in _texts(value))


def _read_prompt(row: Row, fields: list[str]) -> _Prompt:
    prompt = _Prompt()
    for column in fields:
        value, key = row.get(column), column_key(column)
        if turns := turns_of(value):
            asked = [number for number, turn in enumerate(turns) if turn.role == "user"]
            prompt.questions += [turns[number].text for number in asked[-1:]]
            prompt.earlier += [turns[number].text for number in asked[:-1]]
            prompt.system += [turn.text for turn in turns if turn.role == "system"]
            prompt.answers += [turn.text for turn in turns[max(asked, default=0) :] if turn.role == "assistant"]
            continue
        texts = list(_texts(value))
        count = len(texts) if key == "turns" else int(column == fields[0] or key in _ALSO_QUESTIONS)
        prompt.questions += texts[:count]
        prompt.answers += texts[count:]
    return prompt


def _without_shared(prompts: list[_Prompt]) -> list[tuple[list[str], list[str]]]:
    """Each row's questions and answers, without the turns that many rows have: worked examples and instructions."""
    different = {(tuple(prompt.questions), tuple(prompt.earlier), tuple(prompt.system)) for prompt in prompts}
    counts = [Counter(text for prompt in different for text in set(prompt[kind])) for kind in range(3)]
    most = fewest_sharers(len(different))
    result = []
    for prompt in prompts:
        last, earlier, system = (
            [text for text in texts if count[text] < most]
            for texts, count in zip((prompt.questions, prompt.earlier, prompt.system), counts, strict=True)
        )
        # One question may be asked under many system prompts, and only one that all rows ask is an instruction.
        asked = [text for text in prompt.questions[:1] if counts[0][text] < len(different)]
        questions = [*last, *asked, *earlier] or system or prompt.questions or prompt.system or [""]
        result.append((list(dict.fromkeys(questions)), prompt.answers))
    return result


def _texts(value: Any) -> Iterator[str]:
    """The strings in a value at any depth, in order, without the labels of choices and the types of parts."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str) and item.strip():
            yield item
        elif isinstance(item, list | tuple):
            pending += reversed(item)
        elif isinstance(item, dict):
            pending += [inner for key, inner in reversed(item.items()) if key not in ("label", "type", "id")]

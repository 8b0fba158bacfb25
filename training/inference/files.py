"""A file of prompts to a file of completions, row for row."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fodder_core import storage
from fodder_core.chat import Dialogue, Unusable, chat_files, parse_row, read_rows
from fodder_core.errors import FodderError
from fodder_core.tables import Row
from training.inference.journal import open_journal
from training.inference.settings import Sampling
from training.inference.writer import Reply, TextRequest, Writer

# JSON allows these as they are, but UTF-8, terminals or `str.splitlines` would trip on them.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass
class Outcome:
    rows: int = 0
    resumed: int = 0
    """Rows that an earlier, interrupted run had finished."""
    cut_short: int = 0
    """Of this run's replies, those that reached the limit on their length."""
    faults: list[str] = field(default_factory=list)
    """Each names a row that got no completion, and says why."""


def check_files(source: str, output: str) -> int:
    """Refuse what would fail or do harm once the model has run. Return the count of rows."""
    if not storage.is_local(output) or (os.path.exists(output) and not os.path.isfile(os.path.realpath(output))):
        raise FodderError(f"The output must be a file on a disk, and {output} is not.")
    if Path(output).suffix.lower() in (".parquet", ".csv", ".tsv", ".gz", ".zst") or output.startswith("/dev/std"):
        raise FodderError(f"The output is a file of JSON Lines. Give it a name that ends in .jsonl, not {output}.")
    if os.path.realpath(output) in map(os.path.realpath, chat_files(source)):
        raise FodderError(f"{output} is the input too. Choose another --output.")
    if not (rows := sum(1 for _ in read_rows(source))):
        raise FodderError(f"{source} has no rows.")
    return rows


def complete_file(
    writer: Writer,
    source: str,
    output: str,
    sampling: Sampling,
    raw: bool = False,
    batch_size: int | None = None,
    watch: Callable[[int], None] = lambda rows_done: None,
) -> Outcome:
    """`output` appears whole at the end. Until then finished rows are in `OUTPUT.partial`, where a rerun finds them."""
    outcome = Outcome()
    job = [_describe_model(writer), sampling.model_dump(), raw]
    keys: list[bytes] = []
    under_way: dict[int, tuple[bytes, Row]] = {}

    def requests() -> Iterator[TextRequest]:
        seen, started = Counter[bytes](), 0
        for row, fault in read_rows(source):
            try:
                request = writer.request(_prompt(row, fault), sampling, raw=raw)
            except FodderError as error:
                outcome.faults.append(f"{row.place}: {error}")
                keys.append(_key(row.values, str(error)))
                journal.add(keys[-1], _line(row, {"completion": None, "error": str(error)}))
                continue
            # A prompt that is given again gets a new draw.
            seed = sampling.seed + (seen[prompt := _key(request.prompt.tolist())] << 64)
            seen[prompt] += 1
            keys.append(_key(job, row.values, prompt, seed))
            if keys[-1] in journal:
                outcome.resumed += 1
                continue
            under_way[started] = keys[-1], row
            started += 1
            yield request.with_seed(seed)

    with open_journal(Path(f"{output}.partial")) as journal:
        for number, replies in writer.write_as_ready(requests(), batch_size):
            key, row = under_way.pop(number)
            journal.add(key, _line(row, _columns(replies)))
            outcome.cut_short += sum(reply.finish_reason == "length" for reply in replies)
            watch(len(keys) - len(under_way))
        outcome.rows = len(keys)
        if len(outcome.faults) < outcome.rows:
            with storage.publish(output) as file:
                file.writelines(journal[key] for key in keys)
                file.flush()
                os.fsync(file.fileno())
    if len(outcome.faults) == outcome.rows:
        raise FodderError(f"No row of {source} can be answered. {''.join(outcome.faults[:1])}")
    return outcome


def read_prompts(source: str) -> list[str | Dialogue]:
    prompts = []
    for row, fault in read_rows(source):
        try:
            prompts.append(_prompt(row, fault))
        except FodderError as error:
            raise FodderError(f"{row.place}: {error}. Mend or remove that row.") from error
    if not prompts:
        raise FodderError(f"{source} has no rows.")
    return prompts


def _prompt(row: Row, fault: Unusable | None) -> str | Dialogue:
    """Any answer that the row already has is left out."""
    values, text = row.values, row.get("prompt")
    if text and isinstance(text, str) and not row.get("messages"):
        values = {name: row.get(name) for name in ("system", "history", "tools") if row.get(name)}
        if not values:
            return text
        values["prompt"] = text
    dialogue = fault or parse_row(values)[0]
    if isinstance(dialogue, Unusable):
        raise FodderError(f"{dialogue.reason}: {dialogue.detail}".removesuffix(": "))
    return dialogue.prompt()


def _columns(replies: list[Reply]) -> dict[str, Any]:
    columns: dict[str, Any] = {"completion": replies[0].text, "finish_reason": replies[0].finish_reason}
    if len(replies) > 1:
        columns["completions"] = [reply.text for reply in replies]
        columns["finish_reasons"] = [reply.finish_reason for reply in replies]
    return columns


def _line(row: Row, added: dict[str, Any]) -> bytes:
    values = {}
    for name, value in row.values.items():
        while name in added or name in values:
            name = f"input_{name}"
        values[name] = value
    text = json.dumps(values | added, ensure_ascii=False, default=str)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()


def _key(*parts: Any) -> bytes:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32].encode()


def _describe_model(writer: Writer) -> list[Any]:
    network = writer.model.network
    return [_key(writer.sample_weights()), network.architecture.model_dump(), network.dtype]

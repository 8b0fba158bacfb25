"""A run of `fodder tokenize`: survey the input, choose what to hold out, write the token files, then the inventory.

Both passes do only the tasks that have no receipt.
"""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from pydantic import ValidationError

from curation.language import LanguageSettings, resolve_model
from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.inventory import Inventory, SortedFile, build_inventory, save_inventory
from mixes.inventory_file import INVENTORY_NAME, InventoryFile, read_inventory_file
from mixes.retention import TOKEN_FOLDERS, copy_newest_tokenizer, keep_tokenizer, remove_unfinished
from mixes.stored import absolute
from mixes.token_files import token_dtype
from mixes.tokenizer import load_tokenizer
from pipelines.engine.cache_keys import code_hash
from pipelines.engine.workspace import open_workspace
from pipelines.progress import Watcher
from pipelines.runners import Execution, Runner, check_execution, open_runner
from pipelines.tokenize.accounting import account, count_documents, describe_changes
from pipelines.tokenize.holdout import choose_held_out, held_out_among
from pipelines.tokenize.inputs import Superseded, Task, Work, plan_tasks
from pipelines.tokenize.losses import lost_documents, lost_inputs, refuse_losses
from pipelines.tokenize.settings import TokenizeSettings
from pipelines.tokenize.surveying import Surveyor, SurveyReceipt
from pipelines.tokenize.texts import Reader
from pipelines.tokenize.writing import Receipt, Writer

_READING_THREADS = 16


def tokenize(
    inputs: Sequence[str],
    output: str,
    settings: TokenizeSettings | None = None,
    execution: Execution | None = None,
    watcher: Watcher | None = None,
    replace: bool = False,
) -> Inventory:
    """Tokenize curated folders and outside data sets, each given as `ADDRESS`, `NAME=ADDRESS` or `NAME:DOMAIN=ADDRESS`.

    A rerun does only the tasks that have changed or didn't finish, and deletes no token file. If it lacks an input of
    the finished inventory, it is refused unless `replace` is set.
    """
    settings, execution = settings or TokenizeSettings(), execution or Execution()
    tasks, superseded, origins = plan_tasks([str(name) for name in inputs], settings, absolute(str(output)))
    check_execution(execution, [str(output), *(path for task in tasks for path in task.paths)])
    tokenizer = load_tokenizer(settings.tokenizer, settings.eos_token)
    language_model = storage.sha256(str(resolve_model(LanguageSettings())))
    reader = Reader(settings.input, tuple(sorted(listed.shard.sha256 for listed in superseded)))
    with open_workspace(str(output), "tokenize") as workspace, _Jobs(superseded, execution, watcher) as jobs:
        folder = workspace.output
        if earlier := None if replace else _finished_inventory(folder):
            refuse_losses(lost_inputs(earlier, origins), str(output))

        # Whatever is wrong with the input shows here, before anything is written outside the work folder.
        surveyor = Surveyor(workspace.step("survey", code_hash(Surveyor.__module__), language_model), reader)
        surveys = _survey(tasks, surveyor, jobs)
        left_out, warnings = account(surveys, settings.input)
        if earlier:
            refuse_losses(lost_documents(earlier, origins, count_documents(surveys)), str(output))
        tasks = _hold_out(tasks, surveyor, settings)

        step = workspace.step(
            "tokenize", code_hash(Writer.__module__), tokenizer.sha256, tokenizer.eos_token, language_model
        )
        receipts = _write(tasks, Writer(folder, step, tokenizer.save(storage.join(step, "tokenizer")), reader), jobs)
        jobs.close()
        files = [_located(file, folder) for receipt in receipts for file in receipt.files]
        warnings += describe_changes(receipts)
        inventory = build_inventory(keep_tokenizer(tokenizer, folder), files, left_out, warnings)
        save_inventory(inventory, folder, origins)

        with suppress(FodderError, OSError):  # The run is finished, and the next one tries again.
            copy_newest_tokenizer(inventory.tokenizer, folder)
            remove_unfinished(folder)
            workspace.prune()
    return inventory


class _Jobs(ExitStack):
    """Runs the passes. The second keeps the workers of the first, unless it has more to read."""

    def __init__(self, superseded: list[Superseded], execution: Execution, watcher: Watcher | None) -> None:
        super().__init__()
        self._superseded, self._execution, self._watcher = superseded, execution, watcher
        self._runner: Runner | None = None
        self._sized_for = 0

    def run(self, name: str, tasks: list[Task], work: Work, step: str) -> None:
        from pipelines.tokenize.transforms import RunTasks

        size = sum(task.bytes for task in tasks)
        shared = size if len(tasks) > 1 else 0  # With one task, further workers would only cost their start.
        if self._runner is None or shared > self._sized_for:
            self.close()
            self._runner = self.enter_context(open_runner(self._execution, shared, self._watcher))
            self._sized_for = shared
        self._runner.run(name, lambda pipeline: pipeline | RunTasks(tasks, self._superseded, work, step), size)


def _finished_inventory(folder: str) -> InventoryFile | None:
    if not storage.exists(address := storage.join(folder, INVENTORY_NAME)):
        return None
    try:
        return read_inventory_file(address)
    except FodderError as error:
        raise FodderError(f"{error} To write a new inventory in its place, add --replace.") from error


def _survey(tasks: list[Task], surveyor: Surveyor, jobs: _Jobs) -> list[SurveyReceipt]:
    with ThreadPoolExecutor(_READING_THREADS) as pool:
        if pending := [task for task, done in zip(tasks, pool.map(surveyor.receipt, tasks), strict=True) if not done]:
            jobs.run("Survey", pending, surveyor.write, surveyor.step)
        receipts = [receipt for receipt in pool.map(surveyor.receipt, tasks) if receipt]
    if len(receipts) < len(tasks):
        raise FodderError(f"{len(tasks) - len(receipts)} tasks left nothing in {surveyor.step}. Run the command again.")
    return receipts


def _hold_out(tasks: list[Task], surveyor: Surveyor, settings: TokenizeSettings) -> list[Task]:
    """Give each task its own part of the choice, so that a rerun redoes only the tasks whose part has changed."""
    chosen = choose_held_out(map(surveyor.read, tasks), settings.validation_documents, settings.max_validation_share)
    return [dataclasses.replace(task, held_out=held_out_among(surveyor.read(task).draws, chosen)) for task in tasks]


def _write(tasks: list[Task], writer: Writer, jobs: _Jobs) -> list[Receipt]:
    if pending := [task for task, done in zip(tasks, _receipts(tasks, writer), strict=True) if not done]:
        jobs.run("Tokenize", pending, writer.write, writer.step)
    receipts = [receipt for receipt in _receipts(tasks, writer) if receipt]
    if len(receipts) < len(tasks):
        raise FodderError(
            f"{len(tasks) - len(receipts)} tasks left no files in {writer.output}. Run the command again."
        )
    return receipts


def _published(folder: str) -> dict[str, int]:
    listings = (storage.list_files(storage.join(folder, name)) for name in TOKEN_FOLDERS.values())
    return {file.path: file.size for listing in listings for file in listing}


def _receipts(tasks: list[Task], writer: Writer) -> list[Receipt | None]:
    """Each task's receipt, if it has one and its files are still there."""
    written = {file.path for file in storage.list_files(writer.step)}
    sizes, width = _published(writer.output), token_dtype(writer.tokenizer.vocab_size).itemsize

    def is_intact(file: SortedFile) -> bool:
        prefix = storage.join(writer.output, file.file.path)
        others = [".idx", ".hashes", ".bytes"] if file.held_out else [".idx", ".hashes"]
        return sizes.get(f"{prefix}.bin") == file.file.tokens * width and all(sizes.get(prefix + s) for s in others)

    def read(path: str) -> Receipt | None:
        try:
            receipt = Receipt.model_validate_json(storage.read_bytes(path)) if path in written else None
        except ValidationError:
            return None
        return receipt if receipt and all(map(is_intact, receipt.files)) else None

    with ThreadPoolExecutor(_READING_THREADS) as pool:
        return list(pool.map(read, map(writer.receipt_path, tasks)))


def _located(file: SortedFile, folder: str) -> SortedFile:
    return file._replace(file=file.file.model_copy(update={"path": storage.join(folder, file.file.path)}))

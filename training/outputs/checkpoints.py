"""Distributed checkpoints. Each rank writes its own shards as safetensors, and any number of ranks can read them."""

import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import Tensor

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.notices import notify
from mixes.recipe import TokenizerInfo
from training.model.adapters import ADAPTER
from training.outputs import folders
from training.outputs.bucket import Bucket
from training.outputs.events import Event, record_event
from training.outputs.records import RunSummary, read_summary, write_summary
from training.parallelism.cluster import TIMEOUT, Cluster

_CHAT_FILES = ("chat_template.jinja", "tokenizer_config.json", "generation_config.json")


class CheckpointWriter:
    """Training waits only while the state is copied to host memory. A checkpoint appears whole or not at all."""

    def __init__(
        self, run: Path, cluster: Cluster, keep: int, reach: int, tokenizer: TokenizerInfo, bucket: Bucket | None
    ) -> None:
        _allow_one_process()
        self._run = run
        self._leads = cluster.leads
        self._keep, self._reach = keep, reach
        self._bucket = bucket
        self._tokenizer = _read_tokenizer(tokenizer) if cluster.leads else {}
        # The writing thread has a group of its own, or its collectives would interleave with those of training.
        self._group: Any = cluster.mesh and dist.new_group(backend="gloo", timeout=TIMEOUT, group_desc="checkpoints")
        self._publisher = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None

    def save(self, state: dict[str, Tensor], summary: RunSummary) -> None:
        self.wait()
        folder = folders.checkpoint_path(self._run, summary.step)
        writer = dcp.HuggingFaceStorageWriter(str(folders.partial(folder)), save_distributed=True)
        written = dcp.async_save(state, storage_writer=writer, process_group=self._group, no_dist=self._group is None)
        self._pending = self._publisher.submit(self._publish, written, folder, summary.model_copy(deep=True))

    def wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def check(self) -> None:
        """Raise the error of a write that has failed, without waiting for one that is under way."""
        if self._pending and self._pending.done():
            self.wait()

    def close(self) -> None:
        self._publisher.shutdown()
        self.wait()

    def _publish(self, written: Any, folder: Path, summary: RunSummary) -> None:
        try:
            written.result()
        except dcp.CheckpointException as error:
            raise FodderError(
                f"Can't write {folder}: {_cause(error)}. Mend that, and run the same command again."
            ) from error
        if self._leads:
            write_summary(folders.partial(folder), summary)
            for name, content in self._tokenizer.items():
                (folders.partial(folder) / name).write_bytes(content)
            folders.publish(folder)
            write_summary(self._run, summary)
            steps = [folders.checkpoint_step(path) for path in folders.list_checkpoints(self._run)]
            for old in folders.find_outdated(steps, self._keep, self._reach):
                folders.discard(folders.checkpoint_path(self._run, old))
        if self._bucket:
            self._upload(self._bucket, folder)

    def _upload(self, bucket: Bucket, folder: Path) -> None:
        """Each rank sends its own shard, and the first whatever is then missing. Training outlasts an outage."""
        if self._group:
            dist.barrier(self._group)
            with suppress(FodderError, OSError):
                bucket.upload(folder.glob(f"shard-{dist.get_rank() + 1:05d}-*"))
            dist.barrier(self._group)
        try:
            if self._leads:
                bucket.mirror()
        except (FodderError, OSError) as error:
            step = folders.checkpoint_step(folder)
            notify(str(error))
            message = f"The checkpoint of step {step:,} did not reach the bucket. The next one will try again."
            record_event(self._run, Event(kind="upload", step=step, message=message))


def load_checkpoint(state: dict[str, Tensor], folder: Path) -> None:
    """Fill the tensors in place. Each rank reads what it holds, with no communication."""
    _allow_one_process()
    wants_frozen = any(ADAPTER not in name and not name.endswith("score.weight") for name in state)
    if wants_frozen and read_summary(folder).settings.get("lora", {}).get("rank"):
        raise FodderError(f"{folder} holds only LoRA adapters. Finish its run, and use the model that this exports.")
    try:
        dcp.load(state, storage_reader=dcp.HuggingFaceStorageReader(str(folder)), planner=_Strict(), no_dist=True)
    except dcp.CheckpointException as error:
        raise FodderError(f"{folder} is damaged: {_cause(error)}. Delete it to use the checkpoint before.") from error


def _read_tokenizer(tokenizer: TokenizerInfo) -> dict[str, bytes]:
    """Its files by name, with those of the chat format if it has one."""
    has_chat = storage.is_file(storage.join(tokenizer.path, _CHAT_FILES[0]))
    paths = {name: storage.join(tokenizer.path, name) for name in ("tokenizer.json", *_CHAT_FILES * has_chat)}
    return {name: storage.read_bytes(path) for name, path in paths.items() if storage.is_file(path)}


class _Strict(dcp.DefaultLoadPlanner):
    """Left to itself, torch would pass over a shard whose file is gone."""

    def create_local_plan(self) -> dcp.LoadPlan:
        assert self.metadata is not None
        for name, stored in self.metadata.state_dict_metadata.items():
            assert isinstance(stored, dcp.TensorStorageMetadata)
            if sum(chunk.sizes.numel() for chunk in stored.chunks) != stored.size.numel():
                raise ValueError(f"a part of {name} is missing")
        return super().create_local_plan()


def _allow_one_process() -> None:
    """torch warns of it even when told that it is meant, and from a thread, out of a `catch_warnings`' reach."""
    warnings.filterwarnings("ignore", message="torch.distributed is (disabled|unavailable)")


def _cause(error: dcp.CheckpointException) -> str:
    return str(next(iter(error.failures.values()))[0]).rstrip(".")

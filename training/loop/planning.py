"""Settles what a run will do, from its objective, its settings and what it starts from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fodder_core.errors import FodderError
from training.loop.schedule import Phase, Schedule, Step
from training.loop.starts import Start, find_start, hash_start, name_start
from training.loop.waits import LongContext, add_waits
from training.model.cpu import kernels_pay
from training.model.shapes import Architecture
from training.model.sizing import continued_architecture, early_architecture, new_architecture
from training.objectives.objective import Objective, Work
from training.outputs import folders
from training.outputs.records import PhaseOutline, RunSummary, RunTokenizer, read_summary
from training.parallelism.batch_split import Split
from training.parallelism.hardware import Device
from training.parallelism.memory import Footprint, Workload, choose_footprint
from training.settings import HardwareSettings, TrainSettings
from training.tune_settings import TuneSettings

RunSettings = TrainSettings | TuneSettings

_SAMPLED_SEQUENCES = 64
# Compiling takes about half a minute, which an H100 wins back over this much work.
_FLOPS_WORTH_COMPILING = 3e16


@dataclass(frozen=True)
class Plan:
    objective: Objective
    settings: RunSettings
    schedule: Schedule
    summary: RunSummary
    """As of the step that training takes up from."""
    checkpoint: Path | None = None
    """To load the weights and the optimizer from."""
    pretrained: Path | None = None
    """A Hugging Face folder to load the weights from."""

    @property
    def sequence_lengths(self) -> list[int]:
        return sorted({phase.sequence_length for phase in self.schedule.phases})

    def hardware_for(self, device: Device) -> HardwareSettings:
        """The hardware settings, with `compile` and `cpu_kernels` decided."""
        hardware, architecture = self.settings.hardware, self.summary.architecture
        flops = architecture.training_flops(self.summary.planned_tokens, 0)
        usual = {
            "compile": device.memory is not None and flops > _FLOPS_WORTH_COMPILING,
            "cpu_kernels": kernels_pay(architecture.width, flops),
        }
        return hardware.model_copy(update={key: use for key, use in usual.items() if getattr(hardware, key) is None})

    def workload(self, phase: Phase) -> Workload:
        lora_rank = self.settings.lora.rank if isinstance(self.settings, TuneSettings) else 0
        averages = bool(self.schedule.averaged_steps)
        return Workload(self.summary.architecture, phase.sequence_length, phase.batch_sequences, averages, lora_rank)

    def footprint(self, device: Device, ranks: int, length: int) -> Footprint:
        """For the largest batch of that length."""
        works = (self.workload(phase) for phase in self.schedule.phases if phase.sequence_length == length)
        return choose_footprint(max(works, key=lambda work: work.sequences), self.hardware_for(device), device, ranks)

    def recomputes(self, device: Device, ranks: int, phase: Phase, passes: int) -> bool:
        """Whether a step of so many passes does. A pipeline holds more at once if its ranks don't divide them."""
        usual, hardware = self.footprint(device, ranks, phase.sequence_length), self.hardware_for(device)
        if usual.recompute or hardware.pipeline_parallel == 1:
            return usual.recompute
        degrees, tokens = hardware.degrees(ranks), usual.micro_batch_tokens
        sequences = passes * tokens // phase.sequence_length * degrees.replicate * degrees.shard
        fixed = hardware.model_copy(update={"micro_batch_tokens": tokens})
        return choose_footprint(self.workload(phase)._replace(sequences=sequences), fixed, device, ranks).recompute

    def work(self, number: int, split: Split) -> Work:
        return self.objective.work(self.schedule.step(number), split, self.summary)

    def estimate_flops(self) -> float:
        """For the whole run. The cost of attention depends on the documents' lengths, so each phase is sampled."""
        pairs = 0.0
        for phase in self.schedule.phases:
            sample = Step(phase, range(min(_SAMPLED_SEQUENCES, phase.sequences)))
            work = self.objective.work(sample, Split(micro_batch_tokens=phase.sequence_length), self.summary)
            pairs += phase.tokens * sum(batch.attended_pairs for batch in work.batches) / work.drawn.total()
        return self.summary.architecture.training_flops(self.summary.planned_tokens, pairs)


def plan_run(objective: Objective, settings: RunSettings, start_from: str | Path | None = None) -> Plan:
    """Plan a run from its first step."""
    tokens = sum(phase.tokens for phase in objective.phases)
    if objective.start:
        start, final = objective.start, objective.start.architecture
    else:
        start, final = _choose_start(objective, settings, tokens, start_from)
    architecture, optimizer, parent = start.architecture, settings.optimizer, start.parent
    if parent and objective.phases[0].kind == "anneal":
        optimizer = optimizer.model_copy(update={"learning_rate": optimizer.learning_rate or parent.learning_rate})
    least_warmup = 0 if start_from else objective.least_warmup
    schedule = Schedule(objective.phases, optimizer, objective.default_rate(architecture), least_warmup)
    seen = {name: use.skipped_tokens + use.drawn_tokens for name, use in parent.sources.items()} if parent else {}
    summary = RunSummary(
        planned_steps=schedule.steps,
        planned_tokens=tokens,
        peak_rate=schedule.peak_rate,
        least_warmup=least_warmup,
        params=architecture.params,
        architecture=architecture,
        long_context=LongContext(architecture=None if final == architecture else final),
        phases=_outline(schedule),
        sources={
            name: use.model_copy(update={"skipped_tokens": seen.get(name, 0)})
            for name, use in objective.sources.items()
        },
        started_from=name_start(start_from) if start_from else None,
        earlier_updates=parent.earlier_updates + parent.step if parent else 0,
        objective=objective.name,
        fingerprint=objective.fingerprint,
        tokenizer=RunTokenizer(**objective.tokenizer.model_dump(exclude={"path"}), begin_id=start.begin_id),
        settings=settings.model_dump(mode="json"),
    )
    return Plan(objective, settings, schedule, summary, start.checkpoint, start.pretrained)


def _choose_start(
    objective: Objective, settings: RunSettings, tokens: int, start_from: str | Path | None
) -> tuple[Start, Architecture]:
    """And the architecture that the run ends with."""
    assert isinstance(settings, TrainSettings)
    lengths = [phase.sequence_length for phase in objective.phases]
    asked = new_architecture(settings.model, objective.tokenizer.vocab_size, tokens, objective.context_length)
    if not start_from:
        return Start(early_architecture(asked, None, lengths)), asked
    start = find_start(start_from, objective.tokenizer)
    final = continued_architecture(start.architecture, asked, settings.model)
    return replace(start, architecture=early_architecture(final, start.architecture, lengths)), final


def plan_folder(
    objective: Objective, settings: RunSettings, folder: Path, start_from: str | Path | None = None
) -> Plan:
    """Plan what is left of the run in `folder`, or a new run if there is nothing to take up."""
    last = read_summary(folder) if (folder / folders.SUMMARY_NAME).exists() else None
    checkpoint, exported = folders.find_checkpoint(folder), (folder / folders.EXPORT).exists()
    # Only an attempt that has saved nothing gives way to another run.
    if last and (checkpoint or exported or last.status == "finished"):
        require_same_run(last, objective, settings, folder, start_from)
    if last and last.status == "finished" and exported:
        earlier = last
    elif checkpoint:
        earlier = read_summary(checkpoint)
    else:
        plan = plan_run(objective, settings, start_from)
        plan.summary.start_hashes = hash_start(start_from, folder) if start_from else []
        return plan
    schedule = follow_waits(objective, settings, earlier)
    changes = {"settings": settings.model_dump(mode="json"), "peak_rate": schedule.peak_rate}
    return Plan(objective, settings, schedule, earlier.model_copy(update=changes), checkpoint)


def follow_waits(objective: Objective, settings: RunSettings, summary: RunSummary) -> Schedule:
    """The schedule of a run that is under way. What the summary says is planned is brought up to date."""
    phases = add_waits(objective.phases, summary.long_context.checks)
    schedule = Schedule(phases, settings.optimizer, summary.peak_rate, summary.least_warmup)
    summary.planned_steps, summary.planned_tokens = schedule.steps, sum(phase.tokens for phase in phases)
    summary.phases = _outline(schedule)
    return schedule


def require_same_run(
    last: RunSummary,
    objective: Objective,
    settings: RunSettings,
    folder: Path,
    start_from: str | Path | None,
    bucket: str | None = None,
) -> None:
    """`last` is the run in `folder` or, if one is given, in its bucket."""
    place, option = (bucket, "checkpoints.bucket") if bucket else (str(folder), "--output")
    if last.objective != objective.name:
        raise FodderError(f"{place} holds a run of {last.objective}, not of {objective.name}. Choose a new {option}.")
    if last.fingerprint != objective.fingerprint:
        other = "other rows, or of another --model" if objective.start else "another recipe, or of other data"
        raise FodderError(f"{place} holds a run of {other}. Choose a new {option}, or delete that folder.")
    # The fingerprint of an objective that brings its own model covers that model, wherever it lies.
    if start_from and not objective.start and not set(hash_start(start_from, folder)) & set(last.start_hashes):
        raise FodderError(
            f"{place} holds a run that did not start from {start_from}. "
            f"Choose a new {option}, or leave out --start-from to go on with that run."
        )
    _require_same_settings(place, option, last, settings)


def _require_same_settings(place: str, option: str, last: RunSummary, settings: RunSettings) -> None:
    """Of those that decide the result. A run that diverged needs another learning rate, and may have it."""
    old, new = dict(_flatten(last.settings)), dict(_flatten(settings.model_dump(mode="json")))
    fixed = (
        *("seed", "model.", "batch.", "data.", "lora.", "dpo."),
        "optimizer.averaged_checkpoints" if last.status == "diverged" else "optimizer.",
    )
    for key in sorted(old.keys() | new.keys()):
        if key.startswith(fixed) and old.get(key) != new.get(key):
            was, now = ("unset" if values.get(key) is None else values[key] for values in (old, new))
            raise FodderError(
                f"{place} holds a run in which {key} is {was}, not {now}. "
                f"Give the same settings to resume it, or choose a new {option}."
            )


def _outline(schedule: Schedule) -> list[PhaseOutline]:
    return [
        PhaseOutline(
            stage=phase.stage,
            kind=phase.kind,
            steps=phase.steps,
            tokens=phase.tokens,
            sequence_length=phase.sequence_length,
            batch_tokens=phase.batch_sequences * phase.sequence_length,
        )
        for phase in schedule.phases
    ]


def _flatten(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value

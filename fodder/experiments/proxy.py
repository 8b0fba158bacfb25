"""Train and evaluate one job. This is the only part of an experiment that needs torch."""

import math
import shutil
from functools import cache
from pathlib import Path

from fodder.experiments.jobs import RESULT_NAME, TRAINING_FOLDER, Job, Result, load_job, load_result
from fodder.experiments.paired_training import PairedPretraining
from fodder.experiments.targets import TargetFile, Targets
from mixes.laws.scaling import FLOPS_PER_PARAM_AND_TOKEN
from mixes.recipe import Source, verify_recipe
from mixes.stored import save_json
from training.evaluation.measures import Losses, evaluate_questions, evaluate_sources, evaluate_texts, sample
from training.evaluation.questions import Question, read_questions
from training.evaluation.texts import read_texts
from training.inference.language_model import LanguageModel, load_model
from training.loop.trainer import train_objective
from training.model import cpu
from training.objectives.pretraining.objective import Pretraining
from training.outputs import folders
from training.outputs.records import Diverged
from training.parallelism.cluster import choose_device
from training.settings import HardwareSettings

_WORSE_THAN_GUESSING = 1.1


def run_job(folder: Path, device: str = "auto") -> Result:
    """Do what is left of the job in `folder`, and write its result there."""
    if result := load_result(folder):
        return result
    job = load_job(folder)
    result = _measure(job, folder / TRAINING_FOLDER, device)
    save_json(result, str(folder / RESULT_NAME))
    if not job.keep_model:
        for name in (folders.EXPORT, folders.CHECKPOINTS):
            shutil.rmtree(folder / TRAINING_FOLDER / name, ignore_errors=True)
    return result


def _measure(job: Job, folder: Path, device: str) -> Result:
    hardware = _hardware(job, device)
    reliability = job.training.reliability
    if reliability.spikes == "auto":  # To skip bad batches would hide the harm that an experiment looks for.
        reliability = reliability.model_copy(update={"spikes": "ignore"})
    settings = job.training.model_copy(update={"hardware": hardware, "reliability": reliability})
    weights = job.recipe.stages[0].weights
    diverged = Result(
        name=job.name, status="diverged", seed=settings.seed, params=job.params, tokens=job.tokens, weights=weights
    )
    verify_recipe(job.recipe, checksum_bytes=0)
    if job.order:
        objective: Pretraining = PairedPretraining(job.recipe, settings, job.order)
    else:
        objective = Pretraining(job.recipe, settings, verify=False)
        objective.least_warmup = 0  # Such runs may be compared with ones from before it was raised.
    try:
        start = job.start.path if job.start else None
        summary = train_objective(objective, folder, settings, start_from=start, stop_at_tokens=job.stop_at_tokens)
    except Diverged:
        return diverged
    model = load_model(folder, device, hardware.precision)
    if hardware.cpu_kernels and model.network.device.type == "cpu":
        objective.use_cpu_kernels(model.network)
    evaluated = evaluate_targets(model, job.targets)
    losses = {name: each.loss for name, each in evaluated.items()}
    guessing = math.log(job.recipe.tokenizer.vocab_size)
    if (
        not math.isfinite(sum(losses.values()))
        or min(summary.loss or 0, *losses.values()) > _WORSE_THAN_GUESSING * guessing
    ):
        return diverged
    measured = {"status": "finished", "losses": losses, "seconds": summary.seconds, "device": summary.device}
    counts = {name: int(each.tokens.sum()) for name, each in evaluated.items()}
    sizes = {name: max(1.0, float(each.bytes.sum())) / counts[name] for name, each in evaluated.items()}
    return diverged.model_copy(update=measured | {"evaluated_tokens": counts, "bytes_per_token": sizes})


def _hardware(job: Job, device: str) -> HardwareSettings:
    """Where the CPU's kernels pay, so does bf16, which a GPU would use too."""
    hardware = job.training.hardware.model_copy(update={"device": device})
    if hardware.cpu_kernels is None and not hardware.compile and choose_device(device).type == "cpu":
        assert job.training.model.shape
        fused = cpu.kernels_pay(job.training.model.shape.width, FLOPS_PER_PARAM_AND_TOKEN * job.params * job.tokens)
        halved = fused and job.order and hardware.precision == "auto" and cpu.multiplies_bf16()
        hardware = hardware.model_copy(
            update={"cpu_kernels": fused, "precision": "bf16" if halved else hardware.precision}
        )
    return hardware


def evaluate_targets(model: LanguageModel, targets: Targets) -> dict[str, Losses]:
    sources = {name: Source(files=parts, validation=parts) for name, parts in targets.validation.items()}
    losses = evaluate_sources(model, sources, targets.max_tokens)
    for name, file in targets.texts.items():
        losses[name] = evaluate_texts(model, _texts(file), targets.max_tokens)
    for name, file in targets.benchmarks.items():
        questions = _questions(file, targets.max_questions)
        losses[name] = evaluate_questions(model, questions, right_only=True).right
    return losses


@cache
def _texts(file: TargetFile) -> list[str]:
    return read_texts(file.verified())


@cache
def _questions(file: TargetFile, limit: int) -> list[Question]:
    return sample(read_questions(file.verified()), limit)

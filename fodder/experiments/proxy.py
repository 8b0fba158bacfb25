"""Train and evaluate one job. This is the only part of an experiment that needs torch."""

import math
import shutil
from functools import cache
from pathlib import Path

from fodder.experiments.jobs import RESULT_NAME, TRAINING_FOLDER, Job, Result, load_job, load_result
from fodder.experiments.targets import TargetFile, Targets
from mixes.recipe import Source, verify_recipe
from mixes.stored import save_json
from training.evaluation.measures import evaluate_questions, evaluate_sources, evaluate_texts, sample
from training.evaluation.questions import Question, read_questions
from training.evaluation.texts import read_texts
from training.inference.language_model import LanguageModel, load_model
from training.outputs import folders
from training.outputs.records import Diverged
from training.pretrain import train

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
    hardware = job.training.hardware.model_copy(update={"device": device})
    settings = job.training.model_copy(update={"hardware": hardware})
    weights = job.recipe.stages[0].weights
    diverged = Result(
        name=job.name, status="diverged", seed=settings.seed, params=job.params, tokens=job.tokens, weights=weights
    )
    verify_recipe(job.recipe, checksum_bytes=0)
    try:
        start = job.start.path if job.start else None
        summary = train(job.recipe, folder, settings, start_from=start, stop_at_tokens=job.stop_at_tokens, verify=False)
    except Diverged:
        return diverged
    losses = evaluate_targets(load_model(folder, device, hardware.precision), job.targets)
    guessing = math.log(job.recipe.tokenizer.vocab_size)
    if (
        not math.isfinite(sum(losses.values()))
        or min(summary.loss or 0, *losses.values()) > _WORSE_THAN_GUESSING * guessing
    ):
        return diverged
    measured = {"status": "finished", "losses": losses, "seconds": summary.seconds, "device": summary.device}
    return diverged.model_copy(update=measured)


def evaluate_targets(model: LanguageModel, targets: Targets) -> dict[str, float]:
    sources = {name: Source(files=parts, validation=parts) for name, parts in targets.validation.items()}
    losses = evaluate_sources(model, sources, targets.max_tokens)
    for name, file in targets.texts.items():
        losses[name] = evaluate_texts(model, _texts(file), targets.max_tokens)
    for name, file in targets.benchmarks.items():
        questions = _questions(file, targets.max_questions)
        losses[name] = evaluate_questions(model, questions, right_only=True).right
    return {name: measured.loss for name, measured in losses.items()}


@cache
def _texts(file: TargetFile) -> list[str]:
    return read_texts(file.verified())


@cache
def _questions(file: TargetFile, limit: int) -> list[Question]:
    return sample(read_questions(file.verified()), limit)

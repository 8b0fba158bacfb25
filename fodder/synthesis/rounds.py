"""Rounds of post-training (4.1.6): a reward model, rejection sampling, SFT and DPO, each model an average of runs."""

import gc
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from classifiers.chat_models import ChatModelSettings, Estimate
from fodder.synthesis.accuracy import Measured, Results, check_tasks, grade, read_grades
from fodder.synthesis.output import Summary, read_summary, rows_file, work_folder
from fodder.synthesis.plan import Plan, Tuning
from fodder.synthesis.sample_settings import SampleSettings
from fodder.synthesis.sampling import CACHE, Job, count_tasks, sample
from fodder.synthesis.steps import Made, own_data, own_model, run_step
from fodder.synthesis.tasks import question_key
from fodder.verification import prepare
from fodder_core import storage
from fodder_core.chat import Dialogue, read_dialogues
from fodder_core.errors import FodderError
from mixes.stored import save_json
from pipelines.engine.workspace import claim_output
from pipelines.progress import Watcher
from training.chat import has_chat_template
from training.huggingface.config import read_architecture
from training.outputs.folders import EXPORT
from training.outputs.records import RunSummary, StepMetrics

RESULTS = "rounds.json"
# They change how a run is carried out or recorded, and may differ on the machine that resumes it.
_INCIDENTAL = {"hardware", "checkpoints", "validation", "tensorboard"}


class Audience:
    """Hears how the rounds go. This one ignores it all."""

    def say(self, message: str) -> None: ...

    def estimated(self, estimate: Estimate) -> None: ...

    def sampled(self, summary: Summary, folder: str) -> None: ...

    def stepped(self, run: RunSummary, metrics: StepMetrics | None) -> None: ...

    def scoring(self) -> Watcher | None: ...

    def tuned(self, run: RunSummary, folder: str) -> None: ...

    def progress(self) -> AbstractContextManager[Watcher]:
        return nullcontext(lambda name, done, total: None)


def run_rounds(plan: Plan, output: str, work: str | None = None, audience: Audience | None = None) -> Results:
    """The last model is `output`/model. The same call resumes, and a plan with more rounds goes on from the last."""
    if not storage.is_local(output):
        raise FodderError(f"Can't train into {storage.redact(output)}. Give --output a folder on a local disk.")
    rounds = _Rounds(plan, Path(output), audience or Audience())
    with claim_output(output, "chat rounds"):
        return rounds.run(work_folder(output, work))


class _Rounds:
    def __init__(self, plan: Plan, folder: Path, audience: Audience) -> None:
        """All that can be checked without the models' weights is checked here."""
        self._plan, self._folder, self._audience = plan, folder, audience
        self._measured: list[Measured] = []
        self._grades: list[list[bool]] = []
        if plan.verifier:
            prepare(plan.verifier)
        self._held_out = check_tasks(self._test(plan.model)) if plan.held_out else set()
        count_tasks(self._sampling(plan.model, None, 1))
        own = [*plan.dialogues, *plan.preferences_until(plan.rounds)]
        for path in own if self._held_out else ():
            self._refuse_leaks(path)
        self._data = {path: own_data(path) for path in filter(None, [plan.prompts, plan.held_out, *own])}
        self._start = own_model(plan.model)
        self._base = own_model(plan.base) if plan.base else self._start
        read_architecture(Path((self._base if plan.sft.enabled else self._start).path))
        if not has_chat_template(Path(self._start.path)):
            raise FodderError(f"{plan.model} has no chat template. Name it as `base`, and its `tune sft` as `model`.")

    def run(self, work: Path) -> Results:
        plan, model, self._work = self._plan, self._start, work
        dialogues = [self._data[path] for path in plan.dialogues]
        verified: list[Made] = []
        self._measure(model, 0, "start")
        for number in range(1, plan.rounds + 1):
            ranked = [*(self._data[path] for path in plan.preferences_until(number)), *verified]
            reward = self._tune(number, "reward", ranked, self._base)
            best, pairs = self._sample(number, model, reward)
            dialogues += best
            # A reward model would learn nothing from pairs that it has ranked itself.
            verified += pairs if plan.verifier else []
            if tuned := self._tune(number, "sft", dialogues, self._base):
                self._measure(model := tuned, number, "sft")
            latest = [*(self._data[path] for path in plan.preferences.get(number, ())), *pairs]
            if tuned := self._tune(number, "dpo", latest, model):
                self._measure(model := tuned, number, "dpo")
        _link(self._folder / EXPORT, Path(model.path))
        return self._save()

    def _sample(self, number: int, model: Made, reward: Made | None) -> tuple[list[Made], list[Made]]:
        """The file of best answers, and that of pairs if there are any."""
        folder, job = self._place(number, "sample"), self._sampling(model.path, reward and reward.path, number)

        def make() -> None:
            self._audience.say(f"Round {number}: sampling")
            with self._audience.progress() as watch:
                sample(job, str(folder), str(self._work), on_estimate=self._audience.estimated, watch=watch)
            _free_memory()
            self._audience.sampled(summary := read_summary(str(folder)), str(folder))
            if not summary.kept:
                raise FodderError(
                    f"No answer of round {number} is good enough to learn from. {rows_file(str(folder), 'dropped')} "
                    "says why. Raise sample.samples or sample.max_tokens, or add easier prompts."
                )

        files = [self._data[path].key for path in (self._plan.prompts, self._plan.held_out) if path]
        settings = [job.settings.model_dump(exclude_defaults=True), job.verifier]
        key = run_step(folder, [settings, files, model.key, reward and reward.key], make)
        rows = read_summary(str(folder)).rows
        best, pairs = (
            [Made(rows_file(str(folder), name), key)] if rows[name] else [] for name in ("sft", "preferences")
        )
        return best, pairs

    def _tune(self, number: int, kind: str, data: Sequence[Made], start: Made) -> Made | None:
        tuning: Tuning = getattr(self._plan, kind)
        if not (tuning.enabled and data):
            if tuning.enabled:
                self._audience.say(f"Round {number}: no {kind} step, as there are no preferences for it")
            return None
        folder, runs = self._place(number, kind), tuning.runs()

        def make() -> None:
            from training.averaging.average import average_models
            from training.tune import tune

            places = [folder / f"run-{at}" for at in range(1, len(runs) + 1)]
            for settings, place in zip(runs, places, strict=True):
                self._audience.say(f"Round {number}: {kind}, {place.name} of {len(runs)}")
                paths = [each.path for each in data]
                observe, watch = self._audience.stepped, self._audience.scoring()
                run = tune(kind, paths, start.path, place, settings, observe=observe, watch=watch)
                self._audience.tuned(run, str(place))
                _free_memory()
            if len(runs) > 1:
                average_models([str(place / EXPORT) for place in places], folder / EXPORT)
            else:
                _link(folder / EXPORT, places[0] / EXPORT)

        settings = [run.model_dump(mode="json", exclude=_INCIDENTAL, exclude_defaults=True) for run in runs]
        key = run_step(folder, [kind, settings, [each.key for each in data], start.key], make)
        return Made(str(folder / EXPORT), key)

    def _measure(self, model: Made, number: int, stage: str) -> None:
        if not self._plan.held_out:
            return
        folder, job = self._place(number, stage) / "held-out", self._test(model.path)

        def make() -> None:
            with self._audience.progress() as watch:
                grade(job, folder, self._work / CACHE, watch)
            _free_memory()

        run_step(folder, [job.settings.max_tokens, job.verifier, self._data[job.prompts].key, model.key], make)
        passed, unfinished = read_grades(folder)
        self._grades.append(passed)
        self._measured.append(measured := Measured.of(number, stage, self._grades, unfinished))
        self._audience.say(f"Round {number}: {measured.accuracy.value:.1%} of the held-out prompts pass ({stage})")
        self._save()

    def _save(self) -> Results:
        results = Results(prompts=len(self._grades[0]) if self._grades else 0, models=self._measured)
        save_json(results, str(self._folder / RESULTS))
        return results

    def _place(self, number: int, step: str) -> Path:
        return self._folder / f"round-{number}" / step

    def _sampling(self, model: str, reward: str | None, number: int) -> Job:
        plan = self._plan
        settings = plan.sample.model_copy(update={"seed": plan.sample.seed * 1000 + number})
        return Job(plan.prompts, ChatModelSettings(model=model), settings, plan.verifier, reward, None, self._held_out)

    def _test(self, model: str) -> Job:
        greedy = SampleSettings(samples=1, temperature=0, max_tokens=self._plan.sample.max_tokens)
        return Job(str(self._plan.held_out), ChatModelSettings(model=model), greedy, self._plan.verifier)

    def _refuse_leaks(self, path: str) -> None:
        for dialogue in read_dialogues(path):
            if isinstance(dialogue, Dialogue) and question_key(dialogue) in self._held_out:
                raise FodderError(
                    f"{dialogue.id} of {path} answers a held-out prompt. Remove it from one of the files."
                )


def _link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(target.resolve(), link.parent.resolve()))


def _free_memory() -> None:
    """The next step needs the device, and a model that is out of use can still be held by a cycle."""
    import torch

    gc.collect()
    torch.cuda.empty_cache()

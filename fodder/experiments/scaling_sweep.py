"""`fodder scaling sweep`: the IsoFLOP experiment of section 3.2.1 of the Llama 3 paper, on a recipe's mix."""

from collections import defaultdict
from statistics import mean

from fodder.experiments.experiment import Batch, repetition_warnings
from fodder.experiments.jobs import Job, JobMaker, Result
from fodder.experiments.lab import Lab
from fodder.experiments.leaks import LeakFilter
from fodder.experiments.settings import ScalingSweepSettings
from fodder.experiments.summaries import LAW_NAME, ScalingSweepSummary
from fodder.experiments.targets import choose_targets
from fodder_core.errors import FodderError
from fodder_core.tables import column_key
from mixes.laws.scaling import FLOPS_PER_PARAM_AND_TOKEN, Query
from mixes.laws.scaling_kinds import fit_scaling_law
from mixes.planning import DEFAULT_MAX_EPOCHS
from mixes.recipe import Recipe
from training.model.shapes import proxy_shape

_TOKENS_PER_PARAM = 20
_MAX_DEFAULT_BUDGET = 1e18
_EXTENSIONS = 2


class ScalingSweep:
    def __init__(self, recipe: Recipe, settings: ScalingSweepSettings) -> None:
        self.settings, self.vocab_size, self.weights = settings, recipe.tokenizer.vocab_size, recipe.stages[0].weights
        self.flops = settings.flops or FLOPS_PER_PARAM_AND_TOKEN * recipe.tokens**2 / _TOKENS_PER_PARAM
        top = min(self.flops / 10, _MAX_DEFAULT_BUDGET)
        budgets = sorted(set(settings.budgets)) or [float(f"{top / 3**step:.3g}") for step in (3, 2, 1, 0)]
        if len(budgets) < 2:
            raise FodderError("A scaling law needs two or more budgets, such as --budgets 1e15,3e15,1e16,3e16.")
        self.sizes = {budget: self._first_sizes(budget) for budget in budgets}
        self.sources = {name: recipe.sources[name] for name in self.weights}
        targets = choose_targets(self.sources, settings)
        mixed = {name: weight for name, weight in self.weights.items() if column_key(name) in targets.validation}
        self.shares = targets.shares(settings.targets or mixed)
        self.maker = JobMaker(settings, recipe.tokenizer, targets, max(self.sizes[budgets[-1]]))
        self.maker.check_length(min(batch.tokens for batch in self.cost()))
        self.leaks = LeakFilter(targets.own_passages(recipe.tokenizer))
        self._run_budgets: dict[str, float] = {}

    def cost(self) -> list[Batch]:
        return [
            Batch(f"{budget:.3g} FLOPs", self.settings.seeds, params, _tokens(budget, params))
            for budget, sizes in self.sizes.items()
            for params in map(self._params, sizes)
        ]

    def run(self, lab: Lab) -> ScalingSweepSummary:
        longest = round(max(batch.tokens for batch in self.cost()) * self.settings.size_ratio**_EXTENSIONS)
        self.sources = {name: self.leaks.clean(name, source, longest) for name, source in self.sources.items()}
        lab.run("Train each size at each budget", self._jobs(self.sizes))
        for _ in range(_EXTENSIONS):
            lab.run("Train beyond the sizes that did best", self._jobs(self._extensions(lab.results)))
        rows = [self._row(result) for result in lab.results if result.status == "finished"]
        if not rows:
            raise FodderError(f"No run finished. {' '.join(lab.warnings())}")
        law = lab.findings[LAW_NAME] = fit_scaling_law("isoflop", lab.tabulate(rows))
        prediction, most = law.predict(Query(flops=self.flops)), max(result.tokens for result in lab.results)
        epochs = ((name, self.weights[name] * most / source.unique_tokens) for name, source in self.sources.items())
        warnings = lab.warnings() + self.leaks.notes() + repetition_warnings(epochs, DEFAULT_MAX_EPOCHS)
        return ScalingSweepSummary(
            settings=self.settings.recorded(),
            targets=self.shares,
            runs=lab.results,
            warnings=warnings + law.warnings + prediction["warnings"],
            run_budgets=self._run_budgets,
            **law.model_dump(include={"budgets", "constants", "intervals"}),
            prediction=prediction,
        )

    def _params(self, size: int) -> int:
        return proxy_shape(size, self.vocab_size).count_params(self.vocab_size)

    def _first_sizes(self, budget: float) -> list[int]:
        """Around 20 tokens a parameter, or upwards from the smallest model that the vocabulary allows."""
        count, ratio = self.settings.sizes, self.settings.size_ratio
        middle = (budget / FLOPS_PER_PARAM_AND_TOKEN / _TOKENS_PER_PARAM) ** 0.5
        smallest = max(middle / ratio ** ((count - 1) / 2), self._params(1))
        sizes = (round(smallest * ratio**step) for step in range(count))
        return sorted({self._params(size): size for size in sizes}.values())

    def _extensions(self, results: list[Result]) -> dict[float, list[int]]:
        """One more size for each budget whose best model is at an end of its curve."""
        curves: defaultdict[tuple[float, int], list[float]] = defaultdict(list)
        for result in results:
            if result.status == "finished":
                curves[self._run_budgets[result.name], result.params].append(result.overall(self.shares))
        added = {}
        for budget, sizes in self.sizes.items():
            best = min(sizes, key=lambda size: mean(curves.get((budget, self._params(size)), [float("inf")])))
            size = round(best * self.settings.size_ratio ** ((best == max(sizes)) - (best == min(sizes))))
            is_new = self._params(size) not in map(self._params, sizes)
            if is_new and _tokens(budget, self._params(size)) >= self.maker.fewest_tokens:
                added[budget] = [size]
                sizes.append(size)
        return added

    def _jobs(self, sizes: dict[float, list[int]]) -> list[Job]:
        jobs = []
        for budget, size in ((flops, size) for flops, some in sizes.items() for size in some):
            shape, params = proxy_shape(size, self.vocab_size), self._params(size)
            for seed in range(self.settings.seeds):
                name = f"flops{budget:.3g}-params{params}-seed{seed}".replace("+", "")
                self._run_budgets[name] = budget
                jobs.append(self.maker.job(name, shape, self.sources, self.weights, _tokens(budget, params), seed))
        return jobs

    def _row(self, result: Result) -> dict[str, object]:
        return {
            "run": result.name,
            "flops": self._run_budgets[result.name],
            "params": result.params,
            "tokens": result.tokens,
            "loss": result.overall(self.shares),
            **{f"loss_{target}": result.losses[target] for target in self.shares},
        }


def _tokens(budget: float, params: int) -> int:
    return round(budget / FLOPS_PER_PARAM_AND_TOKEN / params)

"""`fodder ablate`: the same proxy on equal tokens of several corpora."""

from collections.abc import Mapping
from itertools import chain

from fodder.experiments.comparison import compare
from fodder.experiments.experiment import DEFAULT_PROXY_TOKENS, Batch, repetition_warnings, shape_of
from fodder.experiments.jobs import JobMaker
from fodder.experiments.lab import Lab
from fodder.experiments.leaks import LeakFilter
from fodder.experiments.settings import AblationSettings
from fodder.experiments.summaries import ComparisonSummary
from fodder.experiments.targets import choose_targets
from mixes.recipe import Source, TokenizerInfo


class Ablation:
    """The first corpus is the one that the others are compared with."""

    def __init__(self, corpora: Mapping[str, Source], tokenizer: TokenizerInfo, settings: AblationSettings) -> None:
        self.settings = settings
        targets = choose_targets({f"held_out_{name}": source for name, source in corpora.items()}, settings)
        self.shares = targets.shares(settings.targets or dict.fromkeys(targets.own, 1))
        # The corpora come from one crawl, so what one holds out is in the training data of the others.
        self.leaks = LeakFilter(chain(targets.own_passages(tokenizer), targets.validation_passages()))
        most = settings.tokens or min(DEFAULT_PROXY_TOKENS, *(source.unique_tokens for source in corpora.values()))
        self.corpora = {name: self.leaks.clean(name, source, most) for name, source in corpora.items()}
        self.tokens = settings.tokens or min(most, *(source.unique_tokens for source in self.corpora.values()))
        self.shape = shape_of(settings.size, self.tokens, tokenizer.vocab_size)
        self.params = self.shape.count_params(tokenizer.vocab_size)
        self.maker = JobMaker(settings, tokenizer, targets, self.params)
        self.maker.check_length(self.tokens)
        self.epochs = {
            name: self.tokens
            / (source.unique_tokens if source.unique_tokens < self.tokens else corpora[name].unique_tokens)
            for name, source in self.corpora.items()
        }

    def cost(self) -> list[Batch]:
        return [Batch(name, self.settings.seeds, self.params, self.tokens) for name in self.corpora]

    def run(self, lab: Lab) -> ComparisonSummary:
        seeds = range(self.settings.seeds)
        jobs = [
            self.maker.job(f"{name}-seed{seed}", self.shape, {name: source}, {name: 1}, self.tokens, seed)
            for name, source in self.corpora.items()
            for seed in seeds
        ]
        results = iter(lab.run("Train on each corpus", jobs))
        by_corpus = {name: [next(results) for _ in seeds] for name in self.corpora}
        warnings = lab.warnings() + self.leaks.notes() + repetition_warnings(self.epochs.items(), 1.05)
        if not self.maker.targets.own:
            warnings.append(
                "Each corpus is favoured on its own held-out text. Add --text or --benchmark from elsewhere."
            )
        return ComparisonSummary(
            kind="ablation",
            settings=self.settings.recorded(),
            targets=self.shares,
            runs=lab.results,
            warnings=warnings,
            params=self.params,
            tokens=self.tokens,
            epochs=self.epochs,
            comparison=compare(by_corpus, next(iter(self.corpora)), self.shares),
        )

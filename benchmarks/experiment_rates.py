"""How proxies should be trained, and how noisy they are. It adds to `runs/rates.jsonl`, and skips the rows there.

  seeds   the scatter of one model over seeds, as the warm-up, the batch and the decay change
  pairs   the scatter of the difference that leaving out a random fifth of the documents makes, which is all noise
  rates   rate, batch, warm-up and averaging at four sizes: first one at a time and the small models, then together

`--minutes 0` prints what the table has. A row is known by its settings, so it outlasts a change of the defaults.
"""

import argparse
import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

import pyarrow.parquet as pq
from experiment_ledger import new_parser, open_ledger
from experiment_plots import draw_rates
from scipy.stats import chi2

from fodder.experiments.experiment import shape_of
from fodder.experiments.jobs import Job, JobMaker
from fodder.experiments.proxy_rule import proxy_rate
from fodder.experiments.settings import ExperimentSettings
from fodder.experiments.targets import choose_targets
from mixes.documents import Documents, Part, merge_ranges
from mixes.recipe import Recipe, Source, TokenizerInfo, build_stage, load_recipe, save_recipe
from mixes.token_files import write_token_file
from mixes.tokenizer import Encoder
from mixes.tokenizer_training import train_tokenizer

VOCABULARY, HELD_OUT, TOKENIZER_TEXTS = 1024, 140, 600
CORPORA = {
    "wikipedia": ["webtext/wikipedia"],
    "web": ["webtext/wikipedia", "webtext/fineweb_english", "topics/weborganizer", "quality/fineweb_edu_llama3"],
}


class Trial(NamedTuple):
    corpus: str = "wikipedia"
    size: str = "tiny"
    tokens: int = 1_000_000
    length: int = 256
    batch: int = 1024
    rate: float = 0.006
    warmup: float = 0.3
    """A share of the steps."""
    decay: str = "linear"
    """To zero. `cosine` ends at a tenth."""
    averaged: float = 0.1
    order: str = "paired"
    thinned: bool = False
    seed: int = 0

    @property
    def name(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self._asdict().items())


CENTRES = [
    Trial(),
    Trial(size="60K", tokens=250_000, batch=512),
    Trial("web", "400K", 4_000_000, batch=4096),
    Trial("web", "1M", 12_000_000, batch=8192, warmup=0.2),
]
PLAIN = Trial(batch=2048, warmup=0.05, decay="cosine", averaged=0, order="trainer")
LONG = PLAIN._replace(length=8192, batch=8192)
"""Llama 3's sequences, which leave a run of 1M tokens 123 steps."""


def at_default_rate(trial: Trial) -> Trial:
    return trial._replace(rate=proxy_rate(shape_of(trial.size, trial.tokens, VOCABULARY).width))


def seeds() -> Iterator[Trial]:
    kinds = (LONG, LONG._replace(warmup=0.3), PLAIN, CENTRES[0])
    return (kind._replace(seed=seed) for seed in range(4) for kind in kinds)


def pairs() -> Iterator[Trial]:
    """At the rates of proxies, and at the trainer's own."""
    tiny, smallest, larger, _ = map(at_default_rate, CENTRES)
    kinds = (smallest, CENTRES[1], tiny, CENTRES[0], tiny._replace(order="trainer"), PLAIN, larger)
    for kind, seed, thinned in product(kinds, range(8), (False, True)):
        yield kind._replace(seed=seed, thinned=thinned)


def rates() -> Iterator[Trial]:
    plan = []
    for rank, centre in enumerate(CENTRES):
        warmups, averages = (centre.warmup, 0.1, 0.5), (centre.averaged, 0)
        for choice in product(*map(enumerate, ((1, 2, 0.5, 4), (1, 0.5, 2), warmups, averages))):
            places, (rate, batch, warmup, averaged) = zip(*choice, strict=True)
            changes = sum(map(bool, places))
            if changes <= 1 or (changes == 2 and averaged):
                trial = centre._replace(rate=centre.rate * rate, batch=round(centre.batch * batch))
                plan.append((max(1, changes), rank, sum(places), trial._replace(warmup=warmup, averaged=averaged)))
    return (trial for *_, trial in sorted(plan))


@cache
def load_corpus(name: str, data: Path, output: Path) -> tuple[TokenizerInfo, Source]:
    """The English texts in the order of their hashes, of which the first are held out."""
    folder = output / name
    if not (folder / "recipe.json").exists():
        rows = (row for table in CORPORA[name] for row in pq.read_table(data / f"labelled/{table}.parquet").to_pylist())
        english = {row["text"] for row in rows if row.get("language", "en") == "en"}
        texts = sorted(english, key=lambda text: hashlib.sha256(text.encode()).digest())
        tokenizer = train_tokenizer(texts[HELD_OUT:][:TOKENIZER_TEXTS], VOCABULARY).save(str(folder / "tokenizer"))
        parts = {}
        for role, some in (("validation", texts[:HELD_OUT]), ("files", texts[HELD_OUT:])):
            sizes = [len(text.encode()) for text in some]
            file = write_token_file(str(folder / role), Encoder(tokenizer).encode(some), VOCABULARY, sizes)
            parts[role] = [Part(file=file, ranges=[(0, file.documents)], tokens=file.tokens)]
        sources = {"text": Source(**parts)}
        stage = build_stage(sources, {"text": 1}, LONG.tokens, LONG.length)
        save_recipe(Recipe(tokenizer=tokenizer, stages=[stage], sources=sources), str(folder / "recipe.json"))
    recipe = load_recipe(str(folder / "recipe.json"))
    return recipe.tokenizer, recipe.sources["text"]


def job_of(trial: Trial, options: argparse.Namespace) -> Job:
    tokenizer, source = load_corpus(trial.corpus, options.data, options.output.resolve())
    if trial.thinned:
        (part,) = source.files
        kept = [number for number in range(part.file.documents) if number % 5]
        ranges, tokens = merge_ranges((at, at + 1) for at in kept), int(Documents([part]).lengths()[kept].sum())
        source = source.model_copy(update={"files": [Part(file=part.file, ranges=ranges, tokens=tokens)]})
    optimizer = {
        "learning_rate": trial.rate,
        "warmup_steps": math.ceil(trial.warmup * trial.tokens / trial.batch),
        "decay": trial.decay,
        "final_rate_share": 0.1 if trial.decay == "cosine" else 0,
        "averaged_share": trial.averaged or None,
    }
    training = {"optimizer": optimizer, "batch": {"tokens": trial.batch}}
    settings = ExperimentSettings.model_validate({"proxy_sequence_length": trial.length, "training": training})
    maker = JobMaker(settings, tokenizer, choose_targets({"text": source}, settings), 0)
    shape = shape_of(trial.size, trial.tokens, VOCABULARY)
    job = maker.job(trial.name, shape, {"text": source}, {"text": 1}, trial.tokens, trial.seed, identity="text")
    return job if trial.order == "paired" else job.model_copy(update={"order": None})


def bits_per_byte(run: dict) -> float:
    return run["losses"]["text"] / math.log(2) / run["bytes_per_token"]["text"] if run["losses"] else math.inf


def draw(bits: dict[Trial, float], path: Path) -> None:
    losses, defaults = {}, {}
    for centre in sorted(bits.keys() & set(CENTRES), key=lambda trial: trial.tokens):
        name = f"{centre.size}, {centre.tokens:,} tokens"
        losses[name] = {each.rate: loss for each, loss in bits.items() if each._replace(rate=centre.rate) == centre}
        defaults[name] = at_default_rate(centre).rate
    draw_rates(losses, defaults, path)


def show(part: str, bits: dict[Trial, float]) -> None:
    groups = defaultdict(list)
    for trial, loss in bits.items():
        if part != "pairs":
            groups[trial._replace(seed=0)].append(loss)
        elif trial.thinned and (whole := trial._replace(thinned=False)) in bits:
            groups[whole._replace(seed=0)].append(loss - bits[whole])
    for trial, values in sorted(groups.items(), key=lambda item: (item[0].tokens, fmean(item[1]))):
        spread = ""
        if (freedom := len(values) - 1) and math.isfinite(sum(values)):
            low, high = (stdev(values) * math.sqrt(freedom / chi2.ppf(tail, freedom)) for tail in (0.975, 0.025))
            spread = f", standard deviation {stdev(values):.4f} (95%: {low:.4f} to {high:.4f})"
        print(f"{trial.name.rpartition(' thinned')[0]}\n    {' '.join(f'{value:.4f}' for value in values)}{spread}")


def main() -> None:
    parts = {"seeds": seeds, "pairs": pairs, "rates": rates}
    parser = new_parser(__doc__, parts)
    parser.add_argument("--only", default="", help='Train the runs with these settings, such as "length=256 seed=0"')
    options = parser.parse_args()
    plan = list(parts[options.part]())
    with open_ledger(options, "rates", options.output / options.part, key=lambda job: job.name) as lab:
        for trial in plan:
            if options.minutes and trial.name not in lab.rows and set(options.only.split()) <= set(trial.name.split()):
                lab.run(options.part, [job_of(trial, options)])
    bits = {trial: bits_per_byte(lab.rows[trial.name]["result"]) for trial in plan if trial.name in lab.rows}
    print(f"\n{len(bits)} of {len(plan)} runs. Bits per byte on held-out text:")
    show(options.part, bits)
    if options.part == "rates" and bits:
        draw(bits, options.tables / "rates.png")


if __name__ == "__main__":
    main()

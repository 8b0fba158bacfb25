"""Does the chosen mix beat the usual ones? It adds to `runs/mix-PART.jsonl`, and skips the runs there.

  sweep    `mix sweep` on seven sources, confirmed at ten times the largest proxy's compute
  anneal   `mix anneal` with a good source, Wikipedia, and a poor one, pages that WebOrganizer calls spam
  graded   `mix anneal` with the FineWeb pages that Llama 3 70B gave 3 or more for educational value, and those with 0

The sources, sizes, seeds and targets below were fixed before each part's first run. `graded` was designed in view of
`anneal`, so it has other seeds and target rows. The sweep's targets are the sources' held-out documents, all alike, as
by default. A run is known by its data's checksums, so finish a part on one commit.

`--debian` holds the packages of docs/speed.md, and also golang-1.19-src, libpython3.11-stdlib, python3-scipy and
python3-sympy, all of Debian 12.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from experiment_ledger import conduct, fodder, new_parser, show_gains
from experiment_targets import HALVES, SHARES, read_lines, read_rows, write_lines, write_targets
from real_crawl import debian_pages, distinct, write_crawl

from fodder.experiments.anneal import CONTROL, Anneal
from fodder.experiments.mix_sweep import MixSweep
from fodder.experiments.settings import AnnealSettings, MixSweepSettings
from fodder.experiments.summaries import OPTIMIZED
from mixes.inventory import Inventory, load_inventory
from mixes.planning import recipe_from_weights, unique_tokens
from mixes.selection import Selection

VOCABULARY, SEEDS, FEWEST_TOKENS = 1024, 6, 100_000_000
FULL_RUN = {"tokens": 50_000_000, "params": 2_500_000}
PROXIES, CONFIRM = (("100K", 1_000_000), ("165K", 1_000_000), ("165K", 2_000_000)), ("500K", 6_600_000)
ANNEAL = {"tokens": 4_000_000, "anneal_tokens": 400_000}
SOURCES = {
    "web": "general",
    "wikipedia": "general",
    "multilingual": "multilingual",
    "math": "reasoning",
    "python": "code",
    "go": "code",
    "documentation": "code",
}
"""Each with its domain, from which the Llama 3 mix follows."""
ANNEALS = {"anneal": ("web", "wikipedia", "spam"), "graded": ("ungraded", "graded_high", "graded_low")}
"""What the model has seen, the good source and the poor one."""
_GRADES = {"graded_high": (3, 4, 5), "graded_low": (0,)}
_MULTILINGUAL = ("hplt2_excerpts", "hplt2_excerpts_more", "fineweb2_multilingual", "registers_human")
_SPAM, _LONGEST_FILE = "Spam / Ads", 100_000


def read_texts(name: str, options: argparse.Namespace) -> Iterator[str]:
    def texts(*sources: str) -> Iterator[str]:
        return (row["text"] for source in sources for row in read_rows(options.data, source))

    if name in ("web", "ungraded", "spam"):
        pages = read_rows(options.data, "weborganizer")
        yield from (row["text"] for row in pages if (row["format"] == _SPAM) == (name == "spam"))
        yield from texts("fineweb_english") if name != "spam" else ()
        yield from texts("fineweb_edu_llama3") if name == "web" else ()
    elif name in _GRADES:
        yield from (
            row["text"] for row in read_rows(options.data, "fineweb_edu_llama3") if row["score"] in _GRADES[name]
        )
    elif name == "wikipedia":
        yield from (row["text"] for row in read_rows(options.data, name) if row["language"] == "en")
    elif name == "multilingual":
        yield from texts(*_MULTILINGUAL)
    elif name == "math":
        yield from texts("math_stackexchange")
        problems = read_lines(options.data / "posttraining/math/gsm8k_train.jsonl.gz")
        yield from (f"{row['question']}\n{row['answer']}" for row in problems)
    else:
        # Longer files are generated tables.
        paths = sorted(options.debian.rglob({"python": "*.py", "go": "*.go"}[name]))
        files = (path for path in paths if path.is_file() and 0 < path.stat().st_size <= _LONGEST_FILE)
        yield from dict.fromkeys(path.read_text(errors="replace") for path in files)


def write_source(name: str, folder: Path, options: argparse.Namespace) -> Path:
    if name != "documentation":
        path = folder / f"{name}.jsonl"
        if not path.exists():
            write_lines(path, [{"text": text} for text in read_texts(name, options)][:: options.every])
        return path
    if not (folder / name / "manifest.json").exists():
        write_crawl(distinct(debian_pages(options.debian))[:: options.every], folder / "crawl")
        fodder(
            "curate",
            folder / "crawl",
            "--config",
            "fast",
            "--languages",
            "en",
            "--output",
            folder / name,
            "--workers",
            1,
        )
    return folder / name / "corpus"


def tokenize(sources: dict[str, str], options: argparse.Namespace) -> Inventory:
    folder = options.output / f"{options.part}-sources-{options.every}"
    paths = {name: write_source(name, folder, options) for name in sources}
    if not (folder / "tokenizer" / "tokenizer.json").exists():
        size = ("--vocab-size", VOCABULARY, "--set", "sample_characters=20000000")
        fodder("tokenizer", "train", *paths.values(), *size, "--output", folder / "tokenizer")
    named = [f"{name}:{domain}={paths[name]}" for name, domain in sources.items()]
    fodder("tokenize", *named, "--tokenizer", folder / "tokenizer", "--output", folder / "tokens", "--workers", 1)
    return load_inventory(str(folder / "tokens"))


def sweep(options: argparse.Namespace) -> None:
    if not options.debian:
        raise SystemExit("Give the unpacked Debian packages with --debian.")
    inventory, every = tokenize(SOURCES, options), options.every
    if (total := int(inventory.counts().sum())) < FEWEST_TOKENS and every == 1:
        raise SystemExit(f"The sources have only {total:,} tokens. Is a package missing from {options.debian}?")
    settings = FULL_RUN | {
        "tokens": FULL_RUN["tokens"] // every,
        "by": "dataset",
        "proxies": [f"{size}:{tokens // every}" for size, tokens in PROXIES],
        "confirm": f"{CONFIRM[0]}:{CONFIRM[1] // every}",
        "seeds": SEEDS,
        "evaluation_tokens": 100_000 // every,
    }
    if summary := conduct(MixSweep(inventory, MixSweepSettings.model_validate(settings)), "mix-sweep", options):
        show_gains(summary, [(OPTIMIZED, baseline) for baseline in summary.optimum.baselines])


def anneal(options: argparse.Namespace) -> None:
    """A source is no target, since any data helps on text like its own."""
    seen, good, poor = names = ANNEALS[options.part]
    inventory, half = tokenize(dict.fromkeys(names, "general"), options), list(ANNEALS).index(options.part)
    new = inventory.sources({"good": Selection(dataset=[good]), "poor": Selection(dataset=[poor])})
    usual = inventory.sources({"web": Selection(dataset=[seen])})
    lengths = {key: tokens // options.every for key, tokens in ANNEAL.items()}
    recipe = recipe_from_weights(inventory.tokenizer, usual, unique_tokens(usual), lengths["tokens"], 256)
    targets = write_targets(options.data, HALVES[half], options.output, options.every)
    targets["texts"].pop(good, None)
    shares = {name: share for name, share in SHARES.items() if name != good}
    settings = lengths | targets | {"targets": shares, "size": "tiny", "seeds": SEEDS, "training": {"seed": 100 * half}}
    if summary := conduct(Anneal(recipe, new, AnnealSettings.model_validate(settings)), f"mix-{options.part}", options):
        show_gains(summary, [("good", "poor"), ("good", CONTROL), (CONTROL, "poor")])


def main() -> None:
    parts = {"sweep": sweep} | dict.fromkeys(ANNEALS, anneal)
    parser = new_parser(__doc__, parts)
    parser.add_argument("--debian", type=Path, help="The unpacked packages, for the sweep")
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="A trial, on every Nth row. Give --tables too"
    )
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()

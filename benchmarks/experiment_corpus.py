"""Does a model learn more from Fodder's corpus? It adds to `runs/corpus-HALF.jsonl`, and skips the runs there.

  raw      unfiltered text, datatrove's FineWeb steps and the default preset, on the pool that no one has filtered
  unseen   the same, on the fifth of the wide pool that the classifiers were not trained on
  edu      the default preset and `edu`, on the wide pool, since `edu` keeps a tenth
  stages   the default preset without each stage in turn, on the raw pool
  stricter the default preset made stricter in three ways, against datatrove, on the raw pool
  strict   the two of those that gained, together. It was chosen on the first half, so give `--half second`

The arms, seeds and targets below were fixed before any run, but for the arms of `stricter` and `strict`, which were
chosen in view of the first half. Each arm trains once on as many tokens as the smallest has, all of them English and of
the general domain, which is all that FineWeb's steps keep. Except in `unseen`, the classifiers were trained on four
fifths of the pool. The extractor was trained on many of its pages.

Change a default on `--half first`, and confirm it on `--half second`, which has other seeds and target rows. A run is
known by its data's checksums, so finish a part on one commit. docs/speed.md says how to get datatrove.
"""

import argparse
import json
import shlex
import subprocess
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from experiment_ledger import conduct, fodder, new_parser, show_gains
from experiment_targets import HALVES, SHARES, is_unseen, read_rows, write_lines, write_targets
from real_crawl import Capture, web_pages, write_crawl

from fodder.experiments.ablation import Ablation
from fodder.experiments.settings import AblationSettings
from mixes.inventory import load_inventory
from mixes.selection import Selection

SIZE, VOCABULARY, SEEDS = "tiny", 1024, 6
PAGE_SETS = ("pages", "other_languages", "math_code")
RAW_TEXTS = (
    *("commoncrawl_cc_licensed", "chinese_raw", "fineweb2_multilingual", "cc_multilingual_llama31"),
    *("line_noise_human", "wikipedia_cited_pages", "dclm_human"),
)
FILTERED_TEXTS = ("weborganizer", "fineweb_edu_llama3", "fineweb_english")
"""The wide pool has these too, which have been through other projects' heuristics."""

STAGES = ("safety", "menus", "url_dedup", "minhash", "line_dedup", "heuristics", "quality", "pii")
_RULE_SETS = "repeated_lines,gopher_quality,gopher_repetition,non_text,kl_divergence,c4,fineweb"
STRICTER = {
    "line_rules": f"--set heuristics.rule_sets=[{_RULE_SETS}]",
    "mostly_words": "--set heuristics.limits.min_alphabetic_words=0.8",
    "higher_quality": "--set quality.min_score.general=1.25",
}
ARMS = {
    "unfiltered": f"--config fast --skip {','.join(STAGES)}",
    "default": "",
    "edu": "--config edu",
    **{f"without_{stage}": f"--skip {stage}" for stage in STAGES},
    **STRICTER,
    "strict": f"{STRICTER['line_rules']} --set quality.min_score.general=1.2",
}
"""The options of `fodder curate`. datatrove's output goes through the first, to get its domains and languages."""
_AGAINST_OTHERS = ["unfiltered", "datatrove", "default"], [("default", "unfiltered"), ("default", "datatrove")]
_LEFT_OUT = [f"without_{stage}" for stage in STAGES]
PARTS = {
    "raw": ("raw", *_AGAINST_OTHERS),
    "unseen": ("unseen", *_AGAINST_OTHERS),
    "edu": ("wide", ["unfiltered", "default", "edu"], [("edu", "default"), ("default", "unfiltered")]),
    "stages": ("raw", ["default", *_LEFT_OUT], [("default", arm) for arm in _LEFT_OUT]),
    "stricter": ("raw", ["datatrove", "default", *STRICTER], [(arm, "datatrove") for arm in STRICTER]),
    "strict": ("raw", ["datatrove", "default", "strict"], [("strict", "datatrove"), ("strict", "default")]),
}
"""The pool, the arms with the reference first, and the claims that one arm beats another."""


def write_pool(pool: str, folder: Path, options: argparse.Namespace) -> None:
    """Pages and texts as they came, with their junk and their copies."""

    def rows(sources: tuple[str, ...]) -> Iterator[dict[str, Any]]:
        for source in sources:
            every = read_rows(options.data, source)[:: options.every]
            yield from (row for row in every if pool != "unseen" or is_unseen(source, row))

    archived = [page for page in web_pages(options.data) if page.source == "archives"][:: options.every]
    pages = chain(
        (page for page in archived if pool != "unseen" or is_unseen("archives", {"html": page.html})),
        (
            Capture("", row.get("url") or f"https://{at}.example/", row["html"])
            for at, row in enumerate(rows(PAGE_SETS))
        ),
    )
    write_crawl([page for page in pages if page.html], folder / "crawl")
    texts = rows(RAW_TEXTS if pool == "raw" else RAW_TEXTS + FILTERED_TEXTS)
    write_lines(folder / "texts" / "texts.jsonl", ({"text": row["text"], "url": row.get("url")} for row in texts))


def curate(arm: str, folder: Path, options: argparse.Namespace) -> Path:
    inputs, flags = [folder / "crawl", folder / "texts"], ARMS.get(arm, ARMS["unfiltered"])
    if arm == "datatrove":
        if not options.datatrove:
            raise SystemExit("Give the Python of datatrove's environment with --datatrove.")
        script, output = Path(__file__).with_name("datatrove_fineweb.py"), folder / "datatrove-steps"
        command = [options.datatrove, script, inputs[0], "--texts", inputs[1], "--output", output, "--workers", "1"]
        if not (output / "result.json").exists():
            model = ["--language-model", options.language_model.resolve()] if options.language_model else []
            subprocess.run([*command, *model], check=True)
        inputs = [output / "corpus"]
    fodder(
        "curate",
        *inputs,
        *shlex.split(flags),
        "--output",
        folder / arm,
        "--work",
        folder / "work",
        "--replace",
        "--workers",
        1,
    )
    return folder / arm


def main() -> None:
    parser = new_parser(__doc__, PARTS)
    parser.add_argument("--half", choices=HALVES, default=HALVES[0])
    parser.add_argument("--datatrove", help="The Python of its environment")
    parser.add_argument("--language-model", type=Path, help="For datatrove")
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="A trial, on every Nth row. Give --tables too"
    )
    options = parser.parse_args()
    pool, arms, claims = PARTS[options.part]
    folder = options.output / f"pool-{pool}-{options.every}"
    if not (folder / "texts" / "texts.jsonl").exists():
        write_pool(pool, folder, options)
    if not (folder / "tokenizer" / "tokenizer.json").exists():
        general = curate("unfiltered", folder, options) / "corpus" / "domain=general"
        fodder("tokenizer", "train", general, "--vocab-size", VOCABULARY, "--output", folder / "tokenizer")
    corpora = {}
    for arm in arms:
        tokens = folder / f"{arm}-tokens"
        flags = ("--tokenizer", folder / "tokenizer", "--set", "validation_documents=0", "--replace", "--workers", 1)
        fodder("tokenize", curate(arm, folder, options), "--output", tokens, *flags)
        inventory = load_inventory(str(tokens))
        corpora[arm] = inventory.sources({arm: Selection(domain=["general"], language=["en"])})[arm]
    print(json.dumps({arm: source.unique_tokens for arm, source in corpora.items()}))
    settings = {
        **write_targets(options.data, options.half, options.output, options.every),
        "targets": SHARES,
        "size": SIZE,
        "seeds": SEEDS,
        "training": {"seed": 100 * HALVES.index(options.half)},
    }
    ablation = Ablation(corpora, inventory.tokenizer, AblationSettings.model_validate(settings))
    if summary := conduct(ablation, f"corpus-{options.part}-{options.half}", options, f"corpus-{options.half}"):
        show_gains(summary, claims)


if __name__ == "__main__":
    main()

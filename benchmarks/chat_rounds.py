"""Whether two rounds of `fodder chat rounds` raise a small model's held-out accuracy beyond noise.

python benchmarks/chat_rounds.py --folder DIR

The task is one-step word problems with a known answer. Everything below was fixed before the first run, and the
test is the paired 95% interval of the last model's change from the first. The same command resumes.
"""

import argparse
import itertools
import json
import os
import platform
import random
import time
from pathlib import Path

import yaml

from fodder.cli.rounds_output import Terminal, print_results
from fodder.synthesis.plan import load_plan
from fodder.synthesis.rounds import run_rounds
from training.model.cpu import multiplies_bf16

SEED, TRAINED, HELD_OUT = 0, 400, 400
PLAN = {
    "model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "rounds": 2,
    "prompts": "prompts.jsonl",
    "held_out": "held_out.jsonl",
    "verifier": "math",
    "sample": {"samples": 10, "max_tokens": 96, "seed": SEED},
    **{step: {"hardware": {"precision": "bf16" if multiplies_bf16() else "auto"}} for step in ("reward", "sft", "dpo")},
}
NAMES = ("Mia", "Tom", "Ana", "Raj", "Lee", "Sam")
THINGS = ("pens", "books", "coins", "cards", "apples", "stamps")
SIGNS = {"gets": 1, "finds": 1, "buys": 1, "loses": -1, "sells": -1, "gives away": -1}


def write_problems(folder: Path) -> None:
    """No two problems have the same two numbers, so a held-out sum is never one that was trained on."""
    choose = random.Random(SEED)
    rows = []
    for start, change in choose.sample(list(itertools.product(range(21, 80), range(2, 20))), TRAINED + HELD_OUT):
        name, things, verb = choose.choice(NAMES), choose.choice(THINGS), choose.choice(list(SIGNS))
        question = f"{name} has {start} {things} and {verb} {change}. How many {things} does {name} have now?"
        rows.append(json.dumps({"question": question, "answer": start + SIGNS[verb] * change}) + "\n")
    (folder / "prompts.jsonl").write_text("".join(rows[:TRAINED]))
    (folder / "held_out.jsonl").write_text("".join(rows[TRAINED:]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, required=True)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    write_problems(folder)
    (folder / "plan.yaml").write_text(yaml.safe_dump(PLAN))
    output = str(folder / "rounds")
    print_results(run_rounds(load_plan(str(folder / "plan.yaml")), output, audience=Terminal()), output)
    print(f"{time.process_time() / 60:.1f} CPU-minutes, {os.cpu_count()} cores, {platform.machine()}")

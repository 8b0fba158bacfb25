"""Runs docs/chat-tutorial.md and prints its figures. The same command resumes.

python benchmarks/chat_tutorial.py FOLDER [--llama-cpp BIN --converter convert_hf_to_gguf.py]
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from process_tree import processor

from fodder.reports.tuning import figure_rows
from fodder_core.chat import Dialogue, read_dialogues
from tools.data import DATA
from training.chat import load_chat_format
from training.objectives.tuning.rows import hash_prompt
from training.outputs.records import read_summary

DIALOGUES = [DATA / "posttraining/chat/alpaca_en.json"]
PREFERENCES = [
    DATA / "posttraining" / name
    for name in ("preferences/pandalm.parquet", "chat/oasst_messages.jsonl.gz", "chat/oasst_trees.jsonl.gz")
]
HELD_OUT = 0.2
SETTINGS = {
    "data": {"epochs": 1, "held_out": HELD_OUT, "max_length": 384},
    "batch": {"tokens": 1536},
    "hardware": {"precision": "bf16"},
}
ON_PREFERENCES = (PREFERENCES, ["lora.rank=16", "data.held_out=0.3", "data.max_length=512"])
STAGES = {"sft": (DIALOGUES, []), "reward": ON_PREFERENCES, "dpo": ON_PREFERENCES}
PROMPTS, MAX_TOKENS, COMPARED = 64, 512, 8


def tune(kind: str, options: argparse.Namespace) -> dict[str, float]:
    data, overrides = STAGES[kind]
    model = options.model if kind == "sft" else options.folder / "sft"
    (config := options.folder / "tutorial.yaml").write_text(json.dumps(SETTINGS))
    command = [sys.executable, "-m", "fodder", "tune", kind, *data, "--model", model, "--config", config]
    command += ["--output", options.folder / kind, *(f"--set={each}" for each in (*overrides, *options.set))]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        sys.exit(f"`fodder tune {kind}` did not finish.")
    return {"cpu_minutes_since_resuming": (usage.ru_utime + usage.ru_stime) / 60, "peak_gib": usage.ru_maxrss / 2**20}


def held_out(paths: list[Path], count: int) -> list[Dialogue]:
    rows = (row for path in paths for row in read_dialogues(str(path)) if isinstance(row, Dialogue))
    return [row for row in rows if hash_prompt(row) < HELD_OUT * 2**64][:count]


def count_turn_ends(model: str | Path) -> dict[str, Any]:
    from training.evaluation.measures import wilson_interval
    from training.inference.settings import Sampling
    from training.inference.writer import load_writer

    writer, sampling = load_writer(model, "cpu", "bf16"), Sampling(max_tokens=MAX_TOKENS, temperature=0.7, top_p=0.9)
    prompts = [row.prompt().messages for row in held_out(DIALOGUES, PROMPTS)]
    replies = [reply for [reply] in writer.write(writer.request(prompt, sampling) for prompt in prompts)]
    end_of_turn = load_chat_format(Path(writer.model.tokenizer.path)).stop_ids[0]
    ended = np.array([reply.tokens[-1:] == [end_of_turn] for reply in replies])
    return {
        "prompts": len(prompts),
        "ended_by_end_of_turn": int(ended.sum()),
        "interval": wilson_interval(ended),
        "stopped_at_all": sum(reply.finish_reason == "stop" for reply in replies),
        "median_tokens": float(np.median([len(reply.tokens) for reply in replies])),
        "first_replies": [
            [prompt[-1].content, reply.text] for prompt, reply in zip(prompts, replies[:4], strict=False)
        ],
    }


def greedy_replies(model: Path) -> list[tuple[Dialogue, list[int], list[int]]]:
    """Held-out prompts, with Fodder's ids for them and the first tokens of its answers in fp32."""
    from training.inference.settings import Sampling
    from training.inference.writer import load_writer

    writer, chat = load_writer(model, "cpu", "fp32"), load_chat_format(model)
    prompts = [row.prompt() for row in held_out(DIALOGUES, COMPARED)]
    replies = writer.write(writer.request(prompt.messages, Sampling(max_tokens=24)) for prompt in prompts)
    return [
        (row, chat.encode_prompt(row).tolist(), reply.tokens) for row, [reply] in zip(prompts, replies, strict=True)
    ]


def check_transformers(folder: Path) -> dict[str, Any]:
    import torch
    from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder / "dpo/model")
    model = AutoModelForCausalLM.from_pretrained(folder / "dpo/model", dtype=torch.float32)
    same_prompts = same_replies = 0
    for prompt, ids, reply in greedy_replies(folder / "dpo/model"):
        messages = [message.to_openai() for message in prompt.messages]
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        same_prompts += inputs["input_ids"][0].tolist() == ids
        same_replies += model.generate(**inputs, max_new_tokens=24, do_sample=False)[0, len(ids) :].tolist() == reply
    _, loading = AutoModelForSequenceClassification.from_pretrained(folder / "reward/model", output_loading_info=True)
    return {
        "prompts": COMPARED,
        "same_prompt_ids": same_prompts,
        "same_greedy_replies": same_replies,
        "reward_model_loads_whole": not any(loading.values()),
    }


def check_llama_cpp(folder: Path, programs: Path, converter: Path) -> dict[str, Any]:
    """llama.cpp applies the template and cuts the text into tokens itself."""
    model, converted = folder / "dpo/model", folder / "dpo.gguf"
    subprocess.run([sys.executable, converter, model, "--outfile", converted, "--outtype", "f32"], check=True)
    chat, same_prompts, same_replies = load_chat_format(model), 0, 0
    for prompt, ids, reply in greedy_replies(model):
        command = [programs / "llama-completion", "--model", converted, "--prompt", prompt.messages[-1].content]
        command += [
            "--jinja",
            "--single-turn",
            "--temp",
            "0",
            "--predict",
            "24",
            "--ctx-size",
            "1024",
            "--threads",
            "1",
        ]
        command += ["--no-display-prompt", "--verbose-prompt", "--no-escape", "--no-warmup"]
        result = subprocess.run(command, capture_output=True, text=True, check=True, stdin=subprocess.DEVNULL)
        same_prompts += list(map(int, re.findall(r"(\d+) -> '", result.stderr))) == ids
        same_replies += result.stdout.strip().startswith(chat.decode(reply).content.strip())
    converted.unlink()
    return {"prompts": COMPARED, "same_prompt_ids": same_prompts, "same_greedy_replies": same_replies}


def once(path: Path, step: Callable[[], dict[str, Any]]) -> None:
    if not path.exists():
        path.write_text(json.dumps(step(), indent=1))
    print(f"{path.stem}: {path.read_text()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for all three runs")
    parser.add_argument("--llama-cpp", type=Path, metavar="BIN", help="the folder of llama.cpp's programs")
    parser.add_argument("--converter", type=Path, help="llama.cpp's convert_hf_to_gguf.py")
    options = parser.parse_args()
    (folder := options.folder).mkdir(parents=True, exist_ok=True)
    print(f"{processor()}, OMP_NUM_THREADS={os.environ.get('OMP_NUM_THREADS')}")
    for kind in STAGES:
        once(folder / f"{kind}.json", partial(tune, kind, options))
        summary = read_summary(folder / kind)
        assert summary.tuning
        print(f"{summary.tokens:,} tokens, {summary.step} steps, {summary.tuning.model_dump(exclude={'figures'})}")
        for row in figure_rows(kind, summary.tuning):
            print(f"| {' | '.join(row)} |")
    for name, model in (("sft", folder / "sft"), ("dpo", folder / "dpo")):
        once(folder / f"turn-ends-{name}.json", partial(count_turn_ends, model))
    once(folder / "transformers.json", partial(check_transformers, folder))
    if options.llama_cpp and options.converter:
        once(folder / "llama-cpp.json", partial(check_llama_cpp, folder, options.llama_cpp, options.converter))


if __name__ == "__main__":
    main()

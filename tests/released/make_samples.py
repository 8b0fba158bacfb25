"""Write samples.tar.xz with the code of commit 79d0a8a: python tests/released/make_samples.py"""

import csv
import itertools
import json
import math
import os
import random
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import tokenizers
import torch
import transformers
from judge import scripted_judge

COMMIT = "79d0a8a"
HERE = Path(__file__).resolve().parent
# The release stores absolute paths, so both it and the samples lie where a path says nothing of this machine.
ROOT = Path("/tmp/fodder-v1")
RELEASE, SAMPLES = ROOT / "release", ROOT / "samples"

GARDEN, HARBOUR = ["rose", "soil", "tulip", "spade", "hedge"], ["ship", "anchor", "tide", "quay", "sail"]
PROXIES = (
    "--device cpu --workers 1 --set proxy_sequence_length=32 --set evaluation_tokens=300 "
    "--set training.batch.tokens=256"
)
TRAINING = """\
model: {shape: {layers: 2, width: 16, ffn_width: 32, heads: 2, kv_heads: 1}}
batch: {tokens: 256}
hardware: {device: cpu}
tensorboard: false
"""
QUESTIONS = {
    "isoflop": "--flops 1e22",
    "parametric": "--params 8B --tokens 1T",
    "repetition": "--params 1B --tokens 100B --unique-tokens 10B",
    "downstream": "--params 8B --tokens 1T",
}


def python(*arguments: str) -> str:
    environment = os.environ | {"PYTHONPATH": str(RELEASE), "OMP_NUM_THREADS": "1"}
    print(*arguments, flush=True)
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def fodder(command: str) -> str:
    return python("-m", "fodder", *shlex.split(command))


def write_table(path: str, rows: list[dict]) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def make_corpora() -> None:
    python("-c", "from fodder.demo_crawl import write_demo_crawl; write_demo_crawl('inputs')")
    fodder("curate inputs/2025-03.warc.gz --output march --config fast --workers 1")
    fodder("curate inputs/2025-06.warc.gz --output june --config fast --workers 1 --against march")
    shutil.rmtree("june/work")
    for step in Path("march/work").glob("*-*"):
        if not step.name.startswith("ingest"):
            shutil.rmtree(step)


def make_tokens() -> None:
    fodder("tokenizer train march --vocab-size 320 --output tokenizer")
    fodder("tokenize march june --tokenizer tokenizer --output tokens --workers 1")
    fodder("mix plan tokens --tokens 8K --sequence-length 32 --anneal 25% --output recipe.json")


def make_laws() -> None:
    noise = random.Random(0)

    def loss(params: float, tokens: float) -> float:
        return (1.8 + 480 / params**0.35 + 2100 / tokens**0.37) * noise.gauss(1, 0.001)

    runs, repeats, mixes = [], [], []
    for flops, ratio in itertools.product((1e18, 1e19, 1e20, 1e21), (3, 8, 20, 50, 130)):
        params = round(math.sqrt(flops / 6 / ratio))
        tokens, final = params * ratio, loss(params, params * ratio)
        accuracy = 0.25 + 0.7 / (1 + math.exp(3 * (final - 2.6)))
        runs.append({"params": params, "tokens": tokens, "loss": final, "acc_quiz": accuracy})
        for epochs in (1, 4, 32):
            worth = tokens / epochs * (1 + 12 * (1 - math.exp((1 - epochs) / 12)))
            repeats.append(
                {"params": params, "tokens": tokens, "unique_tokens": tokens // epochs, "loss": loss(params, worth)}
            )
    for code, size in itertools.product(range(5, 100, 8), (1e7, 4e7)):
        weights = {"general": (100 - code) / 100, "code": code / 100}
        mixes.append(
            {"params": size, "tokens": 20 * size}
            | {f"w_{name}": weight for name, weight in weights.items()}
            | {f"loss_{name}": loss(size, 20 * size * (weight + 0.1)) for name, weight in weights.items()}
        )
    for name, rows in {"runs": runs, "repeats": repeats, "mixes": mixes}.items():
        write_table(f"inputs/{name}.csv", rows)
    for law, question in QUESTIONS.items():
        table = "repeats" if law == "repetition" else "runs"
        fodder(f"scaling fit inputs/{table}.csv --law {law} --draws 20 --output laws/{law}.json")
        Path(f"answers/{law}.json").write_text(fodder(f"scaling predict laws/{law}.json {question} --json"))
    fodder("mix fit inputs/mixes.csv --output laws/mix.json")
    fodder("mix predict laws/mix.json inputs/mixes.csv --output answers/mixes.csv")


def make_base_encoder() -> None:
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", *GARDEN, *HARBOUR])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]", unk_token="[UNK]")
    tokenizer.save_pretrained("classifiers/base")
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(vocabulary), initializer_range=0.2, **shape)
    transformers.BertModel(config).save_pretrained("classifiers/base")


def make_classifiers() -> None:
    choose, rows = random.Random(0), []
    for score in list(range(6)) * 20:
        words = choose.sample(choose.choices(GARDEN, k=score) + choose.choices(HARBOUR, k=5 - score), 5)
        text = f"This is what we saw on the way home: {' '.join(words)} and nothing else."
        rows.append({"text": text, "score": score, "place": "In the garden" if score > 2 else "Harbour"})
    for name, some in {"labelled": rows, "pages": rows[:6]}.items():
        Path(f"inputs/{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in some))
    make_base_encoder()
    train = "classifier train inputs/labelled.jsonl --output classifiers/"
    fodder(f"{train}garden.ftz")
    fodder(f"{train}place.ftz --label place")
    fodder(f"{train}adapter.safetensors --base classifiers/base --epochs 20 --learning-rate 0.01")
    models = "{garden: classifiers/garden.ftz, topic: classifiers/place.ftz, adapter: classifiers/adapter.safetensors}"
    fodder(f"score inputs/pages.jsonl --output answers/scores.parquet --config fast --set 'quality.models={models}'")
    with scripted_judge() as (endpoint, _):
        fodder(f"annotate inputs/labelled.jsonl --output labels.jsonl --sample 40 --endpoint {endpoint} --model script")


def make_runs() -> None:
    Path("inputs/training.yaml").write_text(TRAINING)
    fodder("train recipe.json --config inputs/training.yaml --output stopped --stop-at 4K")
    fodder("train recipe.json --config inputs/training.yaml --output annealing --stop-at 7K")
    fodder("train recipe.json --config inputs/training.yaml --output finished")
    for name, model in {"stopped": "stopped", "finished": "finished/model"}.items():
        answer = fodder(f"eval {model} --recipe recipe.json --text inputs/pages.jsonl --json")
        Path(f"answers/eval-{name}.json").write_text(answer)


def make_experiments() -> None:
    sizes = "--proxy 10K:1100 --proxy 10K:1500 --confirm 10K:2K --mixes 4 --rounds 0 --seeds 2"
    fodder(f"mix sweep tokens --tokens 8K --params 12K {sizes} --set sequence_length=32 {PROXIES} --output sweep")
    fodder(f"ablate march june --tokenizer tokenizer --size 10K --tokens 1K --seeds 2 {PROXIES} --output ablation")
    new = "--text inputs/pages.jsonl --checkpoint stopped --anneal-tokens 1K --seeds 2"
    fodder(f"mix anneal recipe.json june=june {new} {PROXIES} --output anneal")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main() -> None:
    ROOT.mkdir()
    subprocess.run(["git", "archive", COMMIT, "--output", ROOT / "release.tar"], cwd=HERE.parents[1], check=True)
    shutil.unpack_archive(ROOT / "release.tar", RELEASE, filter="data")
    for folder in ("inputs", "answers", "laws", "classifiers"):
        (SAMPLES / folder).mkdir(parents=True)
    os.chdir(SAMPLES)
    for make in (make_corpora, make_tokens, make_laws, make_classifiers, make_runs, make_experiments):
        make()
    with tarfile.open(HERE / "samples.tar.xz", "w:xz") as archive:
        for name in sorted(os.listdir()):
            archive.add(name, filter=anonymous)
    shutil.rmtree(ROOT)


if __name__ == "__main__":
    main()

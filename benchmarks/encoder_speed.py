"""Documents a second through the encoder: tokenizing, batching, DistilRoberta and four heads.

The weights are random and the text is made up, so nothing is downloaded. Every document fills the encoder's window.
"""

import argparse
import platform
import random
import string
import tempfile
import time

import torch
import transformers
from tokenizers import ByteLevelBPETokenizer

from classifiers.encoder import load_transformer
from classifiers.fitting.encoder_fit import new_encoder, save_adapter
from classifiers.models import Model
from tools.classifiers.encoders import RECIPES

_HEAD_SIZES = {"quality": 2, "code": 2, "reasoning": 2, "topic": 23}


def measure(device: str, documents: int) -> float:
    """Documents a second: by the clock on a GPU, and for each second of CPU time on a CPU."""
    texts = _pages(documents)
    clock = time.process_time if device == "cpu" else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        encoder = load_transformer(_random_model(folder, texts[:200]), device)
        encoder.predict(texts[: documents // 8 + 1])
        start = clock()
        encoder.predict(texts)
        return documents / (clock() - start)


def _pages(count: int) -> list[str]:
    choose = random.Random(0)
    words = ["".join(choose.choices(string.ascii_lowercase, k=choose.randint(1, 7))) for _ in range(5000)]
    return [" ".join(choose.choices(words, k=600)) for _ in range(count)]


def _random_model(folder: str, texts: list[str]) -> Model:
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(texts, special_tokens=["<s>", "<pad>"], show_progress=False)
    tokenizer.save(f"{folder}/tokenizer.json")
    transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json", pad_token="<pad>").save_pretrained(
        folder
    )
    transformers.logging.disable_progress_bar()
    config = transformers.RobertaConfig(num_hidden_layers=6, max_position_embeddings=514, type_vocab_size=1)
    transformers.RobertaModel(config).save_pretrained(folder)
    labels = {name: [str(index) for index in range(size)] for name, size in _HEAD_SIZES.items()}
    adapter = f"{folder}/adapter/encoder.safetensors"
    save_adapter(new_encoder(folder, labels, RECIPES["encoder"].plan, "cpu"), adapter, folder, None)
    return Model("adapter", adapter, "", base=folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--documents", type=int, default=32)
    options = parser.parse_args()
    hardware = platform.machine() if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    print(f"{measure(options.device, options.documents):,.1f} documents a second on {options.device} ({hardware})")

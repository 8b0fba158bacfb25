"""Documents a second through the encoder, with tokenizing.

The weights are random and the text is made up, so nothing is downloaded. Every document fills the encoder's windows.
"""

import argparse
import platform
import random
import string
import tempfile
import time

import torch
import transformers
from tokenizers import SentencePieceUnigramTokenizer
from tokenizers.processors import RobertaProcessing

from classifiers.embedding import Embedder


def measure(device: str, documents: int) -> float:
    """Documents a second: by the clock on a GPU, and for each second of CPU time on a CPU."""
    texts = _pages(documents)
    clock = time.process_time if device == "cpu" else time.perf_counter
    with tempfile.TemporaryDirectory() as folder:
        _save_random_model(folder, texts[:50])
        encoder = Embedder(folder, None if device == "cpu" else device)
        encoder.embed(texts[: documents // 8 + 1])
        start = clock()
        encoder.embed(texts)
        return documents / (clock() - start)


def _pages(count: int) -> list[str]:
    choose = random.Random(0)
    words = ["".join(choose.choices(string.ascii_lowercase, k=choose.randint(1, 7))) for _ in range(5000)]
    return [" ".join(choose.choices(words, k=600)) for _ in range(count)]


def _save_random_model(folder: str, texts: list[str]) -> None:
    """In the shape of the real one, but for its vocabulary."""
    tokenizer, special = SentencePieceUnigramTokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer.train_from_iterator(texts, special_tokens=special, unk_token="<unk>", show_progress=False)
    tokenizer.post_processor = RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(path := f"{folder}/tokenizer.json")
    transformers.PreTrainedTokenizerFast(tokenizer_file=path, pad_token="<pad>").save_pretrained(folder)
    transformers.logging.disable_progress_bar()
    transformers.BertModel(transformers.BertConfig(hidden_size=384, intermediate_size=1536)).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--documents", type=int, default=200)
    options = parser.parse_args()
    hardware = platform.machine() if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    print(f"{measure(options.device, options.documents):,.1f} documents a second on {options.device} ({hardware})")

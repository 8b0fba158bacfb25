"""Made-up inventories with real token files."""

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from fodder_core import storage
from mixes.inventory import SortedFile, build_inventory, load_inventory, save_inventory
from mixes.recipe import TokenizerInfo
from mixes.token_files import write_token_file
from mixes.tokenizer import LoadedTokenizer

LENGTH = 100


def lacking_bytes():
    """A byte-level tokenizer that has only the bytes that it was trained on, as SmolLM2's."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.train_from_iterator(["the open sea 水"], trainers.BpeTrainer(show_progress=False))
    tokenizer.add_special_tokens(["<|endoftext|>"])
    return LoadedTokenizer(tokenizer.to_str(), "<|endoftext|>")


def make_inventory(folder, documents_by_cell, vocab_size=1000, lengths=None):
    """Documents of LENGTH tokens, or of `lengths(count)`. Each starts with its cell's number and its own, from 1."""
    storage.write_bytes(f"{folder}/tokenizer/tokenizer.json", b"{}")
    sha256 = storage.sha256(f"{folder}/tokenizer/tokenizer.json")
    tokenizer = TokenizerInfo(path=f"{folder}/tokenizer", sha256=sha256, vocab_size=vocab_size, eos_id=0)
    random, files = np.random.default_rng(len(documents_by_cell)), []
    for domain in dict.fromkeys(cell.domain for cell in documents_by_cell):
        for held_out in (False, True):
            documents, runs = [], []
            for number, (cell, count) in enumerate(documents_by_cell.items(), 1):
                if cell.domain == domain:
                    count = 1 if held_out else count
                    sizes = lengths(count) if lengths else [LENGTH] * count
                    documents += [
                        [number, index + 1, *random.integers(1, vocab_size, size - 3), 0]
                        for index, size in enumerate(sizes)
                    ]
                    runs.append((cell, count, int(sum(sizes))))
            sizes = [3 * len(document) for document in documents] if held_out else None
            file = write_token_file(f"{folder}/{domain}-{held_out}", documents, vocab_size, sizes)
            files.append(SortedFile(file, held_out, runs))
    save_inventory(build_inventory(tokenizer, files), str(folder))
    return load_inventory(folder)

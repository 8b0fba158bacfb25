"""The tokenizer that travels with a model. Needs no torch."""

import json
from pathlib import Path

from tokenizers import Tokenizer

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.recipe import TokenizerInfo
from mixes.tokenizer import load_tokenizer


def export_tokenizer(info: TokenizerInfo, folder: Path) -> None:
    """Copy the recipe's tokenizer, without any rule that adds a token which training never put there."""
    content = storage.read_bytes(info.file).decode()
    tokenizer = Tokenizer.from_str(content)
    if tokenizer.num_special_tokens_to_add(False):
        content = json.dumps(json.loads(content) | {"post_processor": None})
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": tokenizer.id_to_token(info.eos_id),
        # Without this, transformers 4 adds token_type_ids, which `generate` refuses.
        "model_input_names": ["input_ids", "attention_mask"],
    }
    (folder / "tokenizer.json").write_bytes(content.encode())
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


def require_same_vocabulary(model: Path, info: TokenizerInfo) -> None:
    if not same_vocabulary(str(model / "tokenizer.json"), info.file):
        raise FodderError(
            f"The recipe's token files were made with another tokenizer than that of {model}. "
            f"Run `fodder tokenize` with --tokenizer {model}."
        )


def same_vocabulary(file: str, other_file: str) -> bool:
    """Files that differ in layout or in their templates can still give the same ids."""
    if storage.sha256(file) == storage.sha256(other_file):
        return True
    return load_tokenizer(file).build().get_vocab() == load_tokenizer(other_file).build().get_vocab()

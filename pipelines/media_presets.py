"""The stages of `media curate`, in order, and its presets. Each name is a file in `pipelines/stages`."""

from typing import Any

# Llama 3, arXiv:2407.21783, sections 7.1 and 8.1.1. A stage sees only the modalities that it is for.
MEDIA = [
    "media_read",
    # Cutting recordings into segments is a part of reading.
    "media_block_lists",
    "media_opt_outs",
    # Quality.
    "media_language",
    # De-duplication follows the filters, so that the copy that wins is one that stays.
    "media_keys",
    "media_dedup",
    # What is left is compared with benchmarks, and its rare subjects are favoured.
    "decontamination",
    # Safety.
    "image_encoding",
    "media_pii",
]

MEDIA_PRESETS: dict[str, dict[str, Any]] = {"llama3": {}}

"""The stages of `media curate`, in order, and its presets. Each name is a file in `pipelines/stages`."""

from typing import Any

# Llama 3, arXiv:2407.21783, sections 7.1 and 8.1.1. A stage sees only the modalities that it is for.
MEDIA = [
    "media_read",
    "image_hash_lists",
    # Cutting recordings into segments is a part of reading.
    "speech_segments",
    "media_block_lists",
    "media_opt_outs",
    # Quality.
    "image_size",
    "image_caption",
    "media_language",
    "video_caption",
    "video_limits",
    "video_hash_lists",
    "video_motion",
    "image_match",
    "video_text",
    "video_pii",
    "video_match",
    "speech_transcript",
    "speech_pii",
    # De-duplication follows the filters, so that the copy that wins is one that stays.
    "media_keys",
    "media_dedup",
    "image_ocr",
    "image_vectors",
    "image_copies",
    "speech_vectors",
    "speech_copies",
    # Rare subjects are favoured. Then the text in a picture joins its caption, and is compared with benchmarks too.
    "image_resampling",
    "image_text",
    "decontamination",
    # Safety.
    "image_unsafe",
    "image_faces",
    "image_pii",
    "image_encoding",
    "video_unsafe",
    "video_faces",
    "video_encoding",
    "speech_dropped_text",
    "media_pii",
    "thumbnails",
]

MEDIA_PRESETS: dict[str, dict[str, Any]] = {"llama3": {}}

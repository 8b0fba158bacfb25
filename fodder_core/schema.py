"""The columns of a curated folder."""

from typing import TYPE_CHECKING, Literal, get_args

import pyarrow as pa

Domain = Literal["general", "reasoning", "code", "multilingual"]
DOMAINS: tuple[Domain, ...] = get_args(Domain)
Capability = Literal["general", "code", "multilingual", "reasoning", "exam", "tools", "long_context", "safety"]
CAPABILITIES: tuple[Capability, ...] = get_args(Capability)
"""The domains of dialogues (Llama 3, table 7 and section 5.4.3)."""
Modality = Literal["image", "video", "speech"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)
"""The domains of media."""

# Most readers take only documents, and refuse any other folder before they look at a domain.
if TYPE_CHECKING:
    AnyDomain = Domain
else:
    AnyDomain = Domain | Capability | Modality

CORPUS = pa.schema(
    [
        ("id", pa.string()),
        ("url", pa.string()),
        ("date", pa.timestamp("ms", tz="UTC")),
        ("source", pa.string()),
        ("text", pa.string()),
        ("language", pa.string()),
        ("language_score", pa.float32()),
        ("metadata", pa.string()),
        ("topic", pa.string()),
        ("quality_score", pa.float32()),
        ("code_score", pa.float32()),
        ("reasoning_score", pa.float32()),
        ("junk_score", pa.float32()),
        ("adult_score", pa.float32()),
        ("format", pa.string()),
        ("dataset", pa.string()),
        ("source_kind", pa.string()),
    ]
)

INPUT_PREFIX = "input_"
"""Goes before the name of an input's column, where one of ours has that name."""
INPUT_ID = f"{INPUT_PREFIX}id"

SOURCE_COLUMNS = pa.schema(
    [
        ("title", pa.string()),
        ("license", pa.string()),
        ("authors", pa.list_(pa.string())),
        ("author_urls", pa.list_(pa.string())),
        ("repository", pa.string()),
        ("path", pa.string()),
        ("programming_language", pa.string()),
    ]
)
"""What some formats tell of a document. A corpus has those that its input gave."""

DROPPED = pa.schema(
    [(name, pa.string()) for name in ("id", "url", "source", "stage", "reason", "detail", "duplicate_of")]
)

SCORE_PREFIX = "score_"
"""Marks the scores of further classifiers, among `values` and among the columns."""
FAST_DOMAIN = "fast_domain"
"""Among `values`, where the encoder changed the domain: the place in `DOMAINS` of the one whose heuristics applied."""

REMOVED_LINE = pa.struct([("line", pa.int32()), ("reason", pa.string()), ("count", pa.int64()), ("text", pa.string())])
"""`line` is its index in the extracted text. `count` is how often line dedup saw it."""

SIGNALS = pa.schema(
    [
        *(field for field in CORPUS if field.name not in ("text", "metadata")),
        *(DROPPED.field(name) for name in ("stage", "reason", "detail", "duplicate_of")),
        ("domain", pa.string()),
        ("words", pa.int32()),
        ("values", pa.map_(pa.string(), pa.float32())),
        ("removed_lines", pa.list_(REMOVED_LINE)),
    ]
)

SUPERSEDED = pa.schema([("id", pa.string()), ("superseded_by", pa.string())])

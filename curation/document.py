"""What the stages pass to each other."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from curation.words import Words, split_words
from fodder_core.schema import Domain

# A text's `line_kinds` are bytes: one of these for each line of `text.split("\n")`.
PROSE, CODE, MATH = 0, 1, 2

Kind = Literal["web", "prose", "code"]
"""A text's kind of source, which decides the rules that suit it. Prose is from a wiki, a forum, a paper or a book."""

_QUOTED_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Drop:
    """Why a document is left out. `reason` is a stable snake_case name; `detail` is the value or a short sentence."""

    reason: str
    detail: str | float = ""


@dataclass(slots=True)
class Record:
    """What a reader found in an input file. It has `html`, or `text`, or the `drop` that says why it has neither."""

    position: int
    """Unique within its file, and the same however the file is split."""
    url: str | None = None
    date: datetime | None = None
    """In UTC."""
    html: str | bytes | None = None
    text: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    """`content-type`, `x-robots-tag` and `tdm-reservation`, where the response had them."""
    metadata: str | None = None
    """The row's other fields, as a JSON object."""
    drop: Drop | None = None
    id: str | None = None
    source: str | None = None
    """Only a document of a curated folder has an id and a source already."""
    _: KW_ONLY
    member: str = ""
    """Its path within an archive, or within a folder that is read as a whole."""
    kind: Kind = "web"
    is_conversion: bool = False
    line_kinds: bytes | None = None
    """With these, the text is final. Without, it is normalized and its lines are told apart."""
    domain: Domain | None = None
    """None leaves it to the classifiers."""
    columns: dict[str, Any] | None = None
    """Its own columns, such as `schema.SOURCE_COLUMNS`. By default, they are the fields of `metadata`."""
    column_types: bytes | None = None
    """Those that its file declares, from `pack_types`."""
    own_id: str | None = None
    """Its id field, as a JSON object."""
    dataset: str | None = None


@dataclass
class Row:
    """What the engine needs of any kind of record. A column that a stage adds is one more attribute."""

    id: str = ""
    _: KW_ONLY
    drop: Drop | None = None
    stage: str | None = None
    """The stage that dropped it."""
    duplicate_of: str | None = None
    source_kind: str = "web"
    """What a stage's `skips` and `spares` name."""

    @property
    def reason(self) -> str | None:
        return self.drop.reason if self.drop else None

    @property
    def detail(self) -> str | None:
        detail = self.drop.detail if self.drop else ""
        return (f"{detail:.4g}" if isinstance(detail, float) else str(detail)) or None

    def size(self) -> int:
        """About how many bytes it holds."""
        return 0

    def derive_columns(self) -> None:
        """Bring the columns that follow from others up to date."""

    if TYPE_CHECKING:

        def __getattr__(self, column: str) -> Any: ...

        def __setattr__(self, column: str, value: Any) -> None: ...


# With slots, a column that a stage uses without naming it is an error, where it would otherwise be a default.
@dataclass(slots=True)
class Document(Row):
    """One record on its way through the stages. docs/output.md describes the columns that are published."""

    url: str | None = None
    text: str = ""
    language: str | None = None
    domain: Domain | None = None
    metadata: str | None = None
    """The input row's other fields, as a JSON object."""
    topic: str | None = None
    quality_score: float | None = None
    code_score: float | None = None
    reasoning_score: float | None = None
    _: KW_ONLY
    junk_score: float | None = None
    adult_score: float | None = None
    format: str | None = None
    date: datetime | None = None
    source: str | None = None
    member: str | None = None
    """The end of `source` that an archive or a repository gave, and not the user."""
    dataset: str | None = None
    fixed_domain: Domain | None = None
    own_id: str | None = None
    own_fields: str | None = None
    """As `metadata`, where that does not hold the input's columns as they were."""
    own_types: bytes | None = None
    language_score: float | None = None
    headers: dict[str, str] | None = None
    html: str | bytes | None = None
    meta: dict[str, str] | None = None
    """The page's robots-like meta tags."""
    is_conversion: bool = False
    """Whether the text is a crawler's own, as in a WET file, and so still has the page's menus."""
    line_kinds: bytes = b""
    words: int = 0
    values: dict[str, float] = field(default_factory=dict)
    uncut_text: str = ""
    """The text before any line was removed."""
    removed_lines: list[dict[str, Any]] = field(default_factory=list)
    line_numbers: list[int] | None = None
    """Where each line of `text` is in `uncut_text`. None while no line has been removed."""
    keys: bytes | None = None
    """One row of `curation.dedup.keys.keys_dtype`."""
    line_keys: bytes | None = None
    """The 64-bit hashes of its distinct lines."""
    split: Words | None = None

    def size(self) -> int:
        fields = len(getattr(self, "metadata", "") or "") + len(getattr(self, "own_fields", "") or "")
        return len(self.html or "") + len(getattr(self, "text", "") or "") + fields

    def whole_text(self) -> str:
        """What a report quotes from."""
        return self.uncut_text

    def split_words(self) -> Words:
        """Neighbouring stages share the result."""
        if self.split is None or self.split.text != self.text:
            self.split = split_words(self.text)
        return self.split

    def quote_removed_lines(self, uncut_text: str) -> None:
        """Give each removed line its start, from the uncut text or a redacted version with the same lines."""
        lines = uncut_text.split("\n") if self.removed_lines else []
        removed = sorted(self.removed_lines, key=lambda each: each["line"])
        self.removed_lines = [each | {"text": lines[each["line"]].strip()[:_QUOTED_LENGTH]} for each in removed]

"""The settings and values that all readers share."""

import os
from bisect import bisect
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, BinaryIO, ClassVar

from pydantic import BeforeValidator, Field, PlainSerializer

from curation.code.settings import CodeSettings
from curation.document import Drop, Kind, Record
from curation.pdf.settings import PdfSettings
from curation.stackexchange.settings import StackExchangeSettings
from fodder_core.schema import AnyDomain
from fodder_core.settings import Settings
from fodder_core.storage import FileInfo

DAMAGE_REASONS = frozenset({"damaged_record", "truncated_file", "broken_encoding", "invalid_json", "invalid_utf8"})
"""The reasons that say an input is broken, as opposed to holding something we don't want."""


class InputSettings(Settings):
    """How input files are read. Field names match in any letter case, and `a.b` names a nested field."""

    text_field: str | None = "text"
    """The field of a row that holds its text. Set it to null to extract from the HTML of rows that have both."""
    html_field: str | None = "html"
    """The field that holds a page's HTML. It is used where the row has no text."""
    url_field: str | None = "url"
    """The field that holds the page's address, if any."""
    date_field: str | None = "date"
    """The field that holds the date of the crawl, if any."""
    id_field: str | None = "id"
    """The field that holds the row's own id, if any. It is kept as `input_id`."""
    date_format: str | None = None
    """A `strptime` format such as `%d/%m/%Y`, for dates that can be read in two ways."""
    verbatim: bool = False
    """Keep a row's URL and date as they came, too, in `input_url` and `input_date`, and a text file's line ends."""
    kinds: dict[str, Kind] = Field(default_factory=dict)
    """The kind of source of each named input that is not what its format suggests: `web`, `prose` or `code`."""
    max_record_bytes: int = Field(16 << 20, ge=1, le=1 << 30)
    """A record that is larger, as stored or once decompressed, is dropped."""
    max_file_bytes: int = Field(128 << 20, ge=1, le=1 << 31)
    """The same for a file that holds much besides its text, such as a PDF."""
    max_archive_ratio: int = Field(200, ge=1)
    """A tar or zip file is read until it has unpacked to this many times its size, or to 256 MiB if that is more."""
    max_damaged_share: float = Field(0.1, ge=0, le=1)
    """The run fails if a larger share of the records is damaged."""
    split_bytes: int = Field(64 << 20, ge=1024)
    """The most stored bytes that one task reads, where the format lets a reader start in the middle of a file."""
    stackexchange: StackExchangeSettings = StackExchangeSettings()
    pdf: PdfSettings = PdfSettings()
    code: CodeSettings = CodeSettings()

    row_fields: ClassVar[tuple[str, ...]] = ()
    """For records that are no single text: the fields that hold their content."""
    reader: ClassVar[str] = ""
    """For records that are no text at all: the reader of every split, as `MODULE:FUNCTION`. It gets the body of an HTTP
    response of any type as `html`."""

    def to_record(self, row: dict[str, Any], position: int) -> Record:
        """For such records."""
        raise NotImplementedError


def _path_to_json(path: str) -> str | list[int]:
    return path if path.isprintable() else list(os.fsencode(path))


def _path_from_json(value: object) -> object:
    return os.fsdecode(bytes(value)) if isinstance(value, list) else value


Address = Annotated[str, BeforeValidator(_path_from_json), PlainSerializer(_path_to_json, when_used="json")]
"""A file's name may be any bytes, which a JSON string can't hold."""


@dataclass(frozen=True)
class InputFile(FileInfo):
    path: Address
    """Absolute, so never for an output."""
    name: str = field(kw_only=True)
    """The `source` of its records, unique within a run: the path below the named input, or the public address."""
    is_curated: bool = field(default=False, kw_only=True)
    """Whether it is a shard of a curated folder's corpus, whose rows have ids and fixed columns."""
    input_columns: tuple[str, ...] = field(default=(), kw_only=True)
    """As that folder's manifest lists them."""
    fixed_domains: tuple[tuple[str, AnyDomain], ...] = field(default=(), kw_only=True)
    """Those of that manifest that have this shard's domain."""
    tree_format: str | None = field(default=None, kw_only=True)
    """Set if it is a folder that is read as a whole."""
    format: str | None = field(default=None, kw_only=True)
    """Set if neither its name nor its content is to be asked."""
    beside: str = field(default="", kw_only=True)
    """What other files tell of it, such as its caption, as JSON. Its `version` covers that."""
    is_named: bool = field(default=False, kw_only=True)
    """Whether the user named it, and not just its folder."""
    dataset: str | None = field(default=None, kw_only=True)
    domain: AnyDomain | None = field(default=None, kw_only=True)
    """`dataset` and `domain` are those that the user gave its input."""


@dataclass(frozen=True, slots=True)
class Split:
    """A part of a file. Each record belongs to exactly one of the file's splits."""

    path: Address
    name: str
    start: int
    end: int
    """`start` and `end` count rows in Parquet, and stored bytes elsewhere."""
    size: int
    """In stored bytes."""
    format: str
    last: bool = True
    """The last split reads to the end of the file, even if the size was an estimate."""
    direct: bool = False
    """Whether to seek to `start`. Otherwise the reader passes over all that comes before it."""
    windows: tuple[int, ...] = ()
    """In a sample, only records that start in these ranges are read. Starts and ends take turns."""
    is_curated: bool = False
    input_columns: tuple[str, ...] = ()
    fixed_domains: tuple[tuple[str, AnyDomain], ...] = ()
    dataset: str | None = None
    domain: AnyDomain | None = None
    beside: str = ""

    def holds(self, offset: int) -> bool:
        """For an offset that the split does not end before."""
        return bisect(self.windows, offset) % 2 == 1 if self.windows else offset >= self.start

    def ends_before(self, offset: int) -> bool:
        return offset >= self.end and not self.last


@dataclass(frozen=True, slots=True)
class Skipped:
    """A record that was never a candidate. `kind` is its WARC type, such as `request`."""

    kind: str


@dataclass(frozen=True)
class Tree:
    """The files of a folder, on a disk, in a store or in an archive."""

    name: str
    sizes: Mapping[str, int]
    """By path, sorted. It has hidden files, but neither links nor the history that Git and its like keep."""
    open: Callable[[str], BinaryIO]
    documents: frozenset[str] = frozenset()
    """The paths that are inputs by themselves, so that the tree's reader gives no record for them."""


Item = Record | Skipped | Callable[[], Record | Skipped]
"""A function puts off dear work, which is not done at all if the record belongs to another split."""

Items = Generator[tuple[Record | Skipped, int, int], None, None]
"""What a split's reader yields: each item, with where it starts and ends in the units of `Split.start`."""


def too_large(limit: int, setting: str = "max_record_bytes") -> Drop:
    return Drop("too_large", f"over input.{setting} ({limit:,})")


def exceeds(content: str | bytes, limit: int) -> bool:
    if len(content) * 4 <= limit:
        return False
    return len(content.encode(errors="surrogatepass") if isinstance(content, str) else content) > limit

"""What has been removed from a folder. It holds hashes alone, as the folder may be handed to anyone."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Literal, get_args
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from xxhash import xxh3_64_intdigest

from curation.array_file import locate
from curation.dedup.settings import UrlDedupSettings
from curation.dedup.urls import normalize_url
from curation.removal.entries import Entry
from curation.safety.addresses import is_ip_address, split_address
from fodder_core import storage
from fodder_core.manifest import Manifest
from fodder_core.shard_files import check_shard, row_groups

Kind = Literal["host", "url", "id", "copy", "text", "band", "document"]
"""`id` and `copy` are the ids of listed records and of their copies. `text` and `band` are their dedup keys, by which
further copies are known. `document` is their text as the corpus had it, by which token files are searched."""

STAGE = "read"
LISTED, COPY = REASONS = ("removed", "copy_of_removed")
TRACE = ("id", "source_kind", "dataset", "date", "language", "domain", "topic", "format", "values")
"""The columns that a removed record keeps, besides what was measured on it. None can name a site, page or person."""
URLS = ("url", "page_url")
"""The columns that a listed host or URL is looked for in. An image goes with the page that gave its caption."""

_SCHEMA = pa.schema([("request", pa.uint64()), ("kind", pa.string()), ("key", pa.uint64()), ("record", pa.uint64())])
_NAME = "name"
_USUAL = UrlDedupSettings()


class Removals:
    """A set of keys, each with the hash of the list that brought it.

    It also has the hashes of the names by which removed records are asked for, each with the id of its `record`.
    """

    def __init__(self, *tables: pa.Table) -> None:
        table = pa.concat_tables([_SCHEMA.empty_table(), *tables]).group_by(_SCHEMA.names).aggregate([])
        self.table = table.sort_by([(name, "ascending") for name in _SCHEMA.names]).combine_chunks()

    @classmethod
    def of(cls, request: int, keys: Mapping[Kind, np.ndarray]) -> "Removals":
        return cls(*(_table(request, kind, each, [None] * len(each)) for kind, each in keys.items()))

    @classmethod
    def naming(cls, request: int, pairs: Iterable[tuple[Entry, str]]) -> "Removals":
        """From entries, each with the id of a record that it means. A URL is given as one of its `url_forms`."""
        rows = [(_name_key(entry), int(id_keys([id])[0])) for entry, id in pairs]
        keys, records = np.array(rows, np.uint64).reshape(-1, 2).T
        return cls(_table(request, _NAME, keys, records))

    @classmethod
    def load(cls, path: str) -> "Removals":
        return cls(*row_groups(path))

    def __len__(self) -> int:
        return len(self.table)

    def __or__(self, other: "Removals") -> "Removals":
        return Removals(self.table, other.table)

    def dump(self) -> bytes:
        pq.write_table(self.table, sink := pa.BufferOutputStream(), compression="zstd")
        return sink.getvalue().to_pybytes()

    def by(self, request: int) -> "Removals":
        return Removals(self.table.filter(pc.equal(self.table["request"], pa.scalar(request, pa.uint64()))))

    @cached_property
    def keys(self) -> dict[Kind, np.ndarray]:
        """Sorted."""
        kinds, keys = self.table["kind"], self.table["key"]
        return {kind: np.unique(keys.filter(pc.equal(kinds, kind)).to_numpy()) for kind in get_args(Kind)}

    @cached_property
    def names(self) -> tuple[np.ndarray, np.ndarray]:
        """Their hashes, sorted, and the record of each."""
        rows = self.table.filter(pc.equal(self.table["kind"], _NAME)).sort_by("key")
        return rows["key"].to_numpy(), rows["record"].to_numpy()

    def named(self, entry: Entry, settings: UrlDedupSettings) -> np.ndarray:
        """The ids of the removed records that had this host, URL or input id."""
        hashed, records = self.names
        values = url_forms(entry.value, settings) if entry.kind == "url" else [entry.value]
        keys = np.array([_name_key(Entry(entry.kind, value)) for value in values], np.uint64)
        spans = zip(hashed.searchsorted(keys, "left"), hashed.searchsorted(keys, "right"), strict=True)
        return np.concatenate([records[start:end] for start, end in spans])

    def has(self, kind: Kind, keys: np.ndarray) -> np.ndarray:
        return among(keys, self.keys[kind])

    def lists(self, url: str, settings: UrlDedupSettings) -> bool:
        if len(self.keys["host"]) and self.has("host", hashes(hosts_of(url))).any():
            return True
        return bool(len(self.keys["url"]) and self.has("url", hashes(url_forms(url, settings))).any())


def read_removals(folder: str, manifest: Manifest) -> Removals:
    removals = Removals()
    for shard in manifest.shards_of("removed"):
        check_shard(path := storage.join(folder, shard.path), shard)
        removals |= Removals.load(path)
    return removals


def hashes(texts: Iterable[str]) -> np.ndarray:
    return np.array([xxh3_64_intdigest(text.encode(errors="replace")) for text in texts], np.uint64)


def _table(request: int, kind: str, keys: np.ndarray, records: np.ndarray | list[None]) -> pa.Table:
    return pa.table([np.full(len(keys), request, np.uint64), [kind] * len(keys), keys, records], _SCHEMA)


def _name_key(entry: Entry) -> int:
    return xxh3_64_intdigest(" ".join(entry).encode(errors="replace"))


def id_keys(ids: Iterable[str]) -> np.ndarray:
    """An id is a hash already."""
    return np.frombuffer(bytes.fromhex("".join(ids)), "<u8")[::2]


def among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    return locate(sorted_keys, keys.ravel())[1].reshape(keys.shape)


def hosts_of(url: str) -> Iterator[str]:
    """Its host, and each domain above that."""
    if address := split_address(url):
        labels = address.host.split(".")
        yield from (".".join(labels[first:]) for first in range(1 if is_ip_address(address.host) else len(labels)))


def url_forms(url: str, settings: UrlDedupSettings) -> set[str]:
    """As URL dedup has it, less its scheme, `www.` and last slash. A later run may have other `settings`."""
    forms = set()
    for normal in {
        normalize_url(url if "://" in url else f"http://{url.strip()}", each) for each in (settings, _USUAL)
    }:
        try:
            parts = urlsplit(normal)
        except ValueError:
            forms.add(normal)
        else:
            forms.add(
                parts.netloc.removeprefix("www.") + parts.path.rstrip("/") + f"?{parts.query}" * bool(parts.query)
            )
    return forms

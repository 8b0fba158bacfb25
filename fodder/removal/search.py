"""Which records a list means, in all the folders together. No text is read, and only what is found is held."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from curation.dedup.urls import normalize_url
from curation.removal.entries import Entry
from curation.removal.record import LISTED, URLS, Kind, Removals, among, hashes, hosts_of, id_keys, url_forms
from fodder.removal.corpus import Corpus, has_id, input_ids, keys_of
from fodder_core.schema import INPUT_ID

_AS_COPIES = pa.array(["duplicate_url", "exact_duplicate", "near_duplicate", "superseded"])
_PLAIN_HOST = r"^https?://(?:[a-z0-9-]+\.)*(?P<end>[a-z0-9-]+\.[a-z0-9-]+)(?:/|$)"


@dataclass(frozen=True)
class Found:
    request: int
    removals: Removals
    unmatched: list[Entry]
    home_pages: list[Entry]
    """URLs with no path, whose sites have further pages."""

    @property
    def ids(self) -> np.ndarray:
        return np.union1d(self.removals.keys["id"], self.removals.keys["copy"])


def search(corpora: Sequence[Corpus], entries: Sequence[Entry], keep_copies: bool) -> Found:
    request = xxhash.xxh3_64_intdigest(repr([sorted(entries), keep_copies]).encode())
    # A killed run may have finished some folders, which then no longer show what their records were copies of.
    earlier = Removals(*(corpus.removals.by(request).table for corpus in corpora))
    keys = earlier.keys.copy()
    matchers = [_Matcher(entries, corpus) for corpus in corpora]
    keys["host"] = hashes(entry.value for entry in entries if entry.kind == "host")
    keys["url"] = hashes(form for matcher in matchers for form in matcher.urls)
    found = [ids for matcher in matchers for ids in matcher.find()]
    keys["id"] = _union(keys["id"], matchers[0].ids, *found)
    if not keep_copies:
        _add_copies(corpora, keys)
    matched = {entry for matcher in matchers for entry in matcher.matched}
    home_pages = sorted({entry for matcher in matchers for entry in matcher.home_pages})
    redacted = Removals.naming(request, (pair for matcher in matchers for pair in matcher.redacted))
    removals = earlier | Removals.of(request, keys) | redacted
    return Found(request, removals, [each for each in entries if each not in matched], home_pages)


class _Matcher:
    def __init__(self, entries: Sequence[Entry], corpus: Corpus) -> None:
        self._entries, self._corpus, self._settings = entries, corpus, corpus.url_settings
        self._hosts = {entry.value: entry for entry in entries if entry.kind == "host"}
        self.urls: dict[str, list[Entry]] = {}
        for entry in (entry for entry in entries if entry.kind == "url"):
            for form in url_forms(entry.value, self._settings):
                self.urls.setdefault(form, []).append(entry)
        hosts = {*self._hosts, *(next(hosts_of(form), "") for form in self.urls)}
        self._ends = pa.array([None, *{".".join(host.split(".")[-2:]) for host in hosts}], pa.string())
        self.ids = _union(id_keys(entry.value for entry in entries if entry.kind == "id"))
        self._input_ids = pa.array([entry.value for entry in entries if entry.kind == "input_id"], pa.string())
        self.matched: set[Entry] = set()
        self.home_pages: set[Entry] = set()
        self.redacted: list[tuple[Entry, str]] = []
        """URLs, each with the id of a record that may have it stored otherwise."""

    def find(self) -> Iterator[np.ndarray]:
        named, has_nameless = np.unique(self._corpus.removals.names[1]), False
        for table in self._corpus.tables("signals", ["id", *URLS, "reason"]):
            has_nameless |= not has_id(table.filter(pc.equal(table["reason"], LISTED)), named).all()
            if len(self.ids):
                self.matched.update(Entry("id", id) for id in table["id"].filter(has_id(table, self.ids)).to_pylist())
            for name in (name for name in URLS if (self._hosts or self.urls) and name in table.column_names):
                addressed = pa.table({"id": table["id"], "url": table[name]})
                yield id_keys(row["id"] for row in self._candidates(addressed) if self._is_listed(row))
        yield from self._find_redacted() if self.urls else ()
        yield from self._find_input_ids() if len(self._input_ids) else ()
        yield from self._find_removed(has_nameless) if len(self._corpus.removals) else ()

    def _find_removed(self, has_nameless: bool) -> Iterator[np.ndarray]:
        """A page that a later run kept out leaves no name, and may be one of any host or URL that was listed."""
        removals = self._corpus.removals
        for entry in self._entries:
            if len(ids := removals.named(entry, self._settings)):
                self.matched.add(entry)
                yield ids
            elif has_nameless and entry.kind in ("host", "url") and removals.lists(entry.value, self._settings):
                self.matched.add(entry)

    def _find_input_ids(self) -> Iterator[np.ndarray]:
        columns = ["id", INPUT_ID]
        for table in chain(self._corpus.tables("corpus", columns), self._corpus.tables("dropped", columns)):
            if (spelled := input_ids(table)) is not None:
                is_listed = pc.is_in(spelled, self._input_ids)
                self.matched.update(Entry("input_id", value) for value in spelled.filter(is_listed).to_pylist())
                yield keys_of(table["id"].filter(is_listed))

    def _candidates(self, table: pa.Table) -> list[dict]:
        """Parsing a URL is slow, and the last two labels of a plain host rule out nearly all."""
        ends = pc.struct_field(pc.extract_regex(table["url"], _PLAIN_HOST), "end")
        return table.filter(pc.and_(table["url"].is_valid(), pc.is_in(ends, self._ends))).to_pylist()

    def _is_listed(self, row: dict) -> bool:
        hosts = list(hosts_of(row["url"]))
        entries = [self._hosts[host] for host in hosts if host in self._hosts]
        if self.urls:
            entries += [entry for form in url_forms(row["url"], self._settings) for entry in self.urls.get(form, ())]
            if hosts and not entries:
                self.home_pages.update(self.urls.get(hosts[0].removeprefix("www."), ()))
        self.matched.update(entries)
        return bool(entries)

    def _find_redacted(self) -> Iterator[np.ndarray]:
        """A stored URL may have lost personal data. Its dedup key was made before that."""
        spellings = {}
        for form, scheme, www, slash in product(self.urls, ("http", "https"), ("", "www."), ("", "/")):
            path, mark, query = form.partition("?")
            url = normalize_url(f"{scheme}://{www}{path}{slash}{mark}{query}", self._settings)
            spellings[xxhash.xxh3_128_digest(url.encode(errors="replace"))] = form
        digests = pa.array(list(spellings), pa.binary(16))
        for table in self._corpus.tables("keys", ["id", "url"]):
            rows = table.filter(pc.is_in(table["url"], digests))
            for row in rows.to_pylist():
                self.matched.update(self.urls[form := spellings[row["url"]]])
                self.redacted.append((Entry("url", form), row["id"].hex()))
            yield keys_of(rows["id"])


def _add_copies(corpora: Sequence[Corpus], keys: dict[Kind, np.ndarray]) -> None:
    """All that dedup joined to a listed record, whichever won, and all that shares a dedup key with one of those."""
    ids, size = _union(keys["id"], keys["copy"]), 0
    while size < (size := len(ids) + len(keys["text"]) + len(keys["band"])):
        for losers, winners in _pairs(corpora):
            is_linked = among(losers, ids) | among(winners, ids)
            ids = _union(ids, losers[is_linked], winners[is_linked]) if is_linked.any() else ids
        for table in (table for corpus in corpora for table in corpus.tables("keys", ["id", "text", "bands"])):
            own, texts = keys_of(table["id"]), keys_of(table["text"])
            bands = pc.list_flatten(table["bands"]).to_numpy().reshape(len(table), -1) if len(table) else own[:, None]
            is_copy = among(own, ids) | among(texts, keys["text"]) | among(bands, keys["band"]).any(axis=1)
            if is_copy.any():
                ids, keys["text"] = _union(ids, own[is_copy]), _union(keys["text"], texts[is_copy])
                keys["band"] = _union(keys["band"], bands[is_copy][bands[is_copy] != 0])  # Zeros match nothing.
    keys["copy"] = np.setdiff1d(ids, keys["id"])


def _pairs(corpora: Iterable[Corpus]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for corpus in corpora:
        for table in corpus.tables("dropped", ["id", "reason", "duplicate_of"]):
            table = table.filter(pc.and_(pc.is_in(table["reason"], _AS_COPIES), table["duplicate_of"].is_valid()))
            yield keys_of(table["id"]), keys_of(table["duplicate_of"])
        for table in corpus.tables("superseded"):
            yield keys_of(table["id"]), keys_of(table["superseded_by"])


def _union(*keys: np.ndarray) -> np.ndarray:
    return np.unique(np.concatenate(keys))

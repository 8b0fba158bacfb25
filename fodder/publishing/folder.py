"""Writing the data set's folder: a file for each shard of the corpus, and the card."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

import pyarrow as pa
import pyarrow.parquet as pq

from curation.reading.names import without_folders
from fodder.publishing.card import CARD_NAME, COUNTED, SHARD_GLOB, Contents, draw_card
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.manifest import MANIFEST_NAME, Manifest, Shard, read_manifest
from fodder_core.shard_files import check_shard, open_shard, row_groups
from fodder_core.summary import read_summary
from pipelines.engine.workspace import claim_output, made_by, resolve_folder

_MOST_THREADS = 16


def write_data_set(corpus: str, output: str, licence: str | None = None) -> Manifest:
    """Write a folder that `datasets.load_dataset` reads, and return the corpus's manifest.

    A rerun writes only the files whose shards have changed, and deletes those whose shards are gone.
    """
    corpus, output = resolve_folder(str(corpus).removesuffix(f"/{MANIFEST_NAME}")), resolve_folder(str(output))
    manifest, summary = read_manifest(corpus), read_summary(corpus)
    if manifest.kind == "media":
        raise FodderError(
            f"{storage.redact(corpus)} holds media, and `fodder publish` takes text. Its webdataset/ folder is a data "
            "set as it stands: upload that with `hf upload`."
        )
    if f"{output}/".startswith(f"{corpus}/"):
        raise FodderError(f"--output {storage.redact(output)} lies in the curated folder. Name a folder beside it.")
    if not manifest.counts.kept:
        old = f" {storage.redact(output)} still has the earlier ones. Delete it, and any repository, yourself."
        advice = old if made_by(output) == "publish" else ""
        raise FodderError(f"{storage.redact(corpus)} holds no documents, so there is nothing to publish.{advice}")
    shards = {_name(shard): shard for shard in manifest.shards_of("corpus") if shard.rows}
    with claim_output(output, "publish"):
        # New files wait in a hidden folder, which no reader looks into, and which the rerun of a killed run builds on.
        staged = storage.join(output, ".staging")
        present = {file.path[len(output) + 1 :] for file in storage.list_files(output)}
        missing = [name for name in shards if name not in present]
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:
            unwritten = [name for name in missing if f".staging/{name}" not in present]
            list(threads.map(lambda name: _write(corpus, shards[name], storage.join(staged, name)), unwritten))
        contents = _count([storage.join(staged if name in missing else output, name) for name in shards])
        card = draw_card(storage.name(output), manifest, summary, contents, licence)
        stale = [name for name in present - shards.keys() if fnmatchcase(name, SHARD_GLOB)]
        storage.remove_all(storage.join(output, name) for name in stale)
        storage.move_all((storage.join(staged, name), storage.join(output, name)) for name in missing)
        storage.write_bytes(storage.join(output, CARD_NAME), card.encode())
        storage.remove(staged)
    return manifest


def _name(shard: Shard) -> str:
    return f"data/{shard.domain or 'general'}/fodder-{'-'.join(shard.numbers)}-{shard.sha256[:12]}.parquet"


def _write(corpus: str, shard: Shard, target: str) -> None:
    check_shard(path := storage.join(corpus, shard.path), shard)
    with open_shard(path) as source:
        schema = _for_readers(source.schema_arrow.empty_table(), shard).schema
    # Statistics would copy whole documents into the footer. The Hub's viewer seeks by the page index.
    options = {"compression": "zstd", "write_statistics": False, "write_page_index": True}
    with storage.publish(target) as file, pq.ParquetWriter(file, schema, **options) as writer:
        for table in row_groups(path):
            writer.write_table(_for_readers(table, shard))


def _for_readers(table: pa.Table, shard: Shard) -> pa.Table:
    if "source" in table.column_names:
        names = table["source"].combine_chunks().dictionary_encode()
        cut = pa.array([without_folders(name) for name in names.dictionary.to_pylist()], pa.string())
        table = table.set_column(table.column_names.index("source"), "source", cut.take(names.indices))
    if shard.domain and "domain" not in table.column_names:
        table = table.append_column("domain", pa.repeat(shard.domain, len(table)))
    return table.cast(pa.schema(map(_without_maps, table.schema)))


def _without_maps(field: pa.Field) -> pa.Field:
    """`datasets` has no type for a map, so one becomes a list of keys with values."""
    kind = field.type
    if pa.types.is_map(kind):
        return field.with_type(pa.list_(pa.struct([kind.key_field, _without_maps(kind.item_field)])))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(list(map(_without_maps, kind))))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return field.with_type(pa.list_(_without_maps(kind.value_field)))
    return field


def _count(paths: Sequence[str]) -> Contents:
    with open_shard(paths[0]) as first:
        schema = first.schema_arrow
    names = [field.name for field in schema if field.name in COUNTED and field.type in (pa.string(), pa.large_string())]
    groups: Counter[tuple[str | None, ...]] = Counter()
    for table in (table for path in paths for table in row_groups(path, names)):
        for row in table.group_by(names, use_threads=False).aggregate([([], "count_all")]).to_pylist():
            groups[tuple(map(row.get, COUNTED))] += row["count_all"]
    return Contents(schema, groups)

"""Made-up inputs of `fodder tokenize`, and ways to read its output."""

import json
import random
import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from fodder_core import storage
from fodder_core.manifest import Manifest, Shard, write_manifest
from fodder_core.schema import CORPUS, DOMAINS
from mixes.documents import Documents
from mixes.selection import Selection
from mixes.token_files import TokenReader
from mixes.tokenizer import load_tokenizer

WORDS = "the river carries cold water from those mountains through several quiet villages towards an open sea"
RUSSIAN = "река несёт холодную воду с этих гор через несколько тихих деревень к открытому морю"


def sentence(seed, words=WORDS):
    return " ".join(random.Random(seed).choices(words.split(), k=20)) + f" {seed} é"


def make_rows(count, prefix="a"):
    return [
        {
            "id": f"{prefix}{number}",
            "text": sentence(f"{prefix}{number}"),
            "language": "en",
            "quality_score": [0.2, 2.99, 3.0, 5.0, None][number % 5],
            "date": datetime(2023 + number % 2, 1, 1, tzinfo=UTC) if number % 7 else None,
            "topic": ["Games", "Health", None][number % 3],
        }
        for number in range(count)
    ]


def curate(folder, rows, superseded=(), rows_per_shard=10):
    """A curated folder, with the rows dealt over the domains in turn."""
    shards = []

    def publish(path, table, **fields):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, folder / path)
        size, sha256 = (folder / path).stat().st_size, storage.sha256(str(folder / path))
        shards.append(Shard(path=path, rows=len(table), bytes=size, sha256=sha256, **fields))

    for number, domain in enumerate(DOMAINS):
        for start in range(0, len(rows[number::4]), rows_per_shard):
            table = pa.Table.from_pylist(rows[number::4][start : start + rows_per_shard], CORPUS)
            publish(f"corpus/domain={domain}/{start}.parquet", table, kind="corpus", domain=domain)
    if superseded:
        publish("superseded/0.parquet", pa.table({"id": superseded}), kind="superseded")
    write_manifest(str(folder), Manifest(shards=shards))
    return folder


def write_rows(path, rows):
    path.write_text("".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))
    return path


def texts_of(inventory, selection=None, side=("files", "validation")):
    decode = load_tokenizer(inventory.tokenizer.path).build().decode
    source = inventory.sources({"all": selection or Selection()})["all"]
    return [decode(document[:-1]) for name in side for document in Documents(getattr(source, name))]


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def texts_in_files(inventory, held_out):
    """All that the training or the validation files hold, whatever the inventory's ranges say."""
    decode = load_tokenizer(inventory.tokenizer.path).build().decode
    readers = [TokenReader(file.path) for file in inventory.files if ("/validation/" in file.path) == held_out]
    return {decode(reader[number][:-1]) for reader in readers for number in range(len(reader))}


def write_texts(path, seeds):
    path.parent.mkdir(exist_ok=True)
    return write_rows(path, [{"text": sentence(seed), "language": "en"} for seed in seeds])


def as_version_1(folder):
    """Lay a token folder out as version 1 did."""
    inventory = json.loads((folder / "inventory.json").read_text())
    del inventory["inputs"]
    inventory["format_version"], inventory["tokenizer"]["path"] = 1, "tokenizer"
    (folder / "inventory.json").write_text(json.dumps(inventory))
    shutil.rmtree(folder / "tokenizers")
    for path in folder.glob("*/*.hashes"):
        path.unlink()

"""Made-up inputs for the pipeline's tests, and readers for its output."""

import gzip
import json
import random
from pathlib import Path

import pyarrow.parquet as pq

from fodder_core.manifest import read_manifest
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution

_NOUNS = """river garden teacher window market winter village doctor letter mountain kitchen bridge farmer
library island engine forest station painter harbour meadow castle student valley machine orchard sailor museum
lantern desert baker tunnel shepherd festival blanket journey merchant ladder chimney theatre
neighbour basket soldier fountain""".split()  # noqa: SIM905
_VERBS = "watched followed described reached covered changed carried visited measured repaired passed found".split()  # noqa: SIM905
_ADJECTIVES = "old quiet narrow bright heavy small distant careful famous empty warm early wooden simple".split()  # noqa: SIM905
_LINKS = "with beside near behind before after without under".split()  # noqa: SIM905

DEDUP_ONLY = ("safety", "heuristics", "decontamination", "quality", "pii")


def sentence(rng):
    def thing():
        return f"the {rng.choice(_ADJECTIVES)} {rng.choice(_NOUNS)}"

    words = [thing(), rng.choice(_VERBS), thing(), rng.choice(_LINKS), thing(), "and that", rng.choice(_NOUNS)]
    return " ".join(words).capitalize() + "."


def article(seed, paragraphs=4):
    rng = random.Random(seed)
    return "\n".join(" ".join(sentence(rng) for _ in range(3)) for _ in range(paragraphs))


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))
    return path


def warc_response(url, html, date="2024-05-01T00:00:00Z", headers=""):
    body = f"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n{headers}\r\n{html}".encode()
    head = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nWARC-Date: {date}\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return gzip.compress(head.encode() + body + b"\r\n\r\n")


def page(text):
    return "<html><body><article>" + "".join(f"<p>{line}</p>" for line in text.split("\n")) + "</article></body></html>"


def run(inputs, output, *overrides, skip=DEDUP_ONLY, workers=1, **options):
    config = load_config("fast", overrides, skip=skip)
    return curate(inputs, output, config, execution=Execution(workers=workers), **options)


def rows_of(folder, kind="corpus"):
    shards = read_manifest(str(folder)).shards_of(kind)
    return [row for shard in shards for row in pq.ParquetFile(Path(folder, shard.path)).read().to_pylist()]


def checksums(folder):
    return {shard.path: shard.sha256 for shard in read_manifest(str(folder)).shards}


def published_text(folder):
    """Every file, decoded."""
    for path in folder.rglob("*"):
        if path.is_file():
            if path.suffix == ".parquet":
                yield path, str(pq.ParquetFile(path).read().to_pylist())
            else:
                content = path.read_bytes()
                yield path, (gzip.decompress(content) if path.suffix == ".gz" else content).decode(errors="replace")

"""Stages from outside: in the funnel, in `explain`, in the output and in the cache."""

import json
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

from classifiers import FastTier
from classifiers.fasttext_model import FastTextModel
from classifiers.features import feature_line
from classifiers.fitting.fasttext_fit import train_fasttext
from classifiers.fitting.targets import score_targets
from fodder_core.errors import FodderError
from pipelines.config import load_config
from pipelines.curate import curate
from pipelines.runners import Execution
from pipelines.stage_list import stages_to_run
from tests.fodder.reports.pages import parse, text_of
from tests.pipelines.crawls import article, checksums, page, published_text, rows_of, warc_response, write_rows
from tests.pipelines.runners.sample import make_config, write_crawl

CODE = """
import numpy as np
import xxhash

from curation.document import Drop
from fodder_core.settings import Settings
from pipelines.engine import CorpusStage, RowStage


def log(name):
    with open(__file__ + ".log", "a") as file:
        file.write(name + "\\n")


class Rule(Settings):
    word: str


class Tags(RowStage):
    reads = ("meta",)


class Strike(RowStage):
    settings: Rule
    columns = {"struck": int, "last_words": str}

    def apply(self, document):
        log("strike")
        document.struck, document.last_words = document.text.count(self.settings.word), document.text[-30:]
        document.text = document.text.replace(self.settings.word, "")
        return Drop("too_many", document.struck) if document.struck > 2 else None


class OneAHost(CorpusStage):
    reads = ("url",)

    def keys(self, batch):
        log("one_a_host")
        hosts = [xxhash.xxh64_intdigest(each.url.split("/")[2].encode()) for each in batch.rows]
        return np.array([(host, batch.block.index, row) for host, row in zip(hosts, batch.numbers)], self.key_type)

    def decide(self, keys):
        keys = np.sort(keys)
        return keys[1:][keys["key"][1:] == keys["key"][:-1]]

    def settle(self, batch, answers):
        for document, row in zip(batch.rows, batch.numbers):
            if row in answers["row"]:
                document.drop = Drop("same_host")


class Listed(RowStage):
    class Files(Settings):
        path: str

    settings: Files

    def apply(self, document):
        return Drop("listed") if document.url in open(self.settings.path).read().split() else None


def replace(document, old, new=""):
    document.text = document.text.replace(old, new)


def unwrap(document):
    document.html = document.html.replace(b"<!--", b"").replace(b"-->", b"")


def undeclared(document):
    document.mood = 1


def broken(document):
    return 1 / 0


def chatty(document):
    return "no"
"""


@pytest.fixture
def own(tmp_path):
    """Makes a config file with these stages, each of which names something in `CODE`."""
    (tmp_path / "mine.py").write_text(CODE)

    def write(skip="quality,heuristics", **stages):
        stages = {name: each | {"use": f"{tmp_path}/mine.py:{each['use']}"} for name, each in stages.items()}
        (tmp_path / "own.yaml").write_text(
            yaml.safe_dump({"preset": "fast", "skip": skip, "stages": stages}, sort_keys=False)
        )
        return tmp_path / "own.yaml"

    return write


def run(crawl, config, workers=1):
    out = config.with_name("out")
    curate([crawl], out, load_config(str(config)), execution=Execution(workers=workers))
    return rows_of(out)


def test_a_row_stage_and_a_corpus_stage_show_in_the_funnel_explain_and_the_cache(own, tmp_path, fodder, monkeypatch):
    texts = {"a/1": " [ad]", "a/2": "", "b/1": " [ad]" * 3, "c/1": " Ask zelda@example.org."}
    rows = [{"url": f"https://{url}", "text": article(url) + more} for url, more in texts.items()]
    crawl, out, log = write_rows(tmp_path / "in.jsonl", rows), tmp_path / "out", tmp_path / "mine.py.log"

    def rerun(word=" [ad]", *options):
        log.write_text("")
        config = own(
            strike={"use": "Strike", "after": "language", "settings": {"word": word}},
            one_a_host={"use": "OneAHost", "after": "minhash"},
        )
        result = fodder("curate", crawl, "--output", out, "--config", config, "--workers", 1, *options)
        assert result.code == 0, result.err
        return result.out, sorted(set(log.read_text().split()))

    printed, ran = rerun()
    assert ran == ["one_a_host", "strike"]
    assert re.search(
        r"language .*\n +strike +4 +3 +too_many.1.*\n +url_dedup.*\n.*\n +one_a_host +3 +2 +same_host", printed
    )
    assert "same_host 1" in text_of(parse(out).css_first("#funnel"))
    first, last = rows_of(out)
    assert (first["text"], first["struck"]) == (article("a/1"), 1)
    assert last["last_words"].endswith("Ask <EMAIL_ADDRESS>.")
    assert not [path for path, text in published_text(out) if "zelda" in text]

    (tmp_path / "mine.py").rename(tmp_path / "away.py")  # A folder is explained without the code that made it.
    assert re.search(
        r"strike +passed +struck 0.*one_a_host +dropped +same_host", fodder("explain", out, "https://a/2").out, re.S
    )
    assert re.search(r"strike +dropped +too_many: 3\n\n", fodder("explain", out, "https://b/1").out)
    (tmp_path / "away.py").rename(tmp_path / "mine.py")

    assert rerun()[1] == rerun(" [ad]", "--set", "line_dedup.max_count=9")[1] == []
    assert rerun(" [ad]", "--set", "minhash.max_edges_in_memory=9")[1] == ["one_a_host"]
    monkeypatch.setattr("pipelines.stages.extract.from_plain_text", None)
    assert rerun("[ad]")[1] == ["one_a_host", "strike"]
    (tmp_path / "mine.py").write_text(CODE.replace("struck > 2", "struck > 3"))
    assert (rerun("[ad]")[1], len(rows_of(out))) == (["one_a_host", "strike"], 3)
    assert re.search(r"one_a_host +skipped", rerun("[ad]", "--skip", "one_a_host")[0])


def test_both_kinds_reach_other_processes(own, tmp_path):
    crawl = write_rows(
        tmp_path / "in.jsonl", [{"url": f"https://{n % 3}/{n}", "text": article(n) + "!"} for n in range(9)]
    )
    config = own(strike={"use": "Strike", "settings": {"word": "!"}}, one_a_host={"use": "OneAHost"})
    assert [row["text"] for row in run(crawl, config, workers=2)] == [article(n) for n in range(3)]


def test_a_file_that_a_setting_names_is_never_stale(own, tmp_path):
    crawl = write_rows(tmp_path / "in.jsonl", [{"url": f"https://a/{n}", "text": article(n)} for n in range(2)])
    config = own(listed={"use": "Listed", "settings": {"path": f"{tmp_path}/list"}})
    for number in range(2):
        (tmp_path / "list").write_text(f"https://a/{number}")
        assert [row["url"] for row in run(crawl, config)] == [f"https://a/{1 - number}"]


def test_an_edit_counts_in_the_dedup_that_follows_and_what_it_took_out_is_shown_nowhere(own, tmp_path):
    rows = [{"text": f"Patient 77:\n{article(n)}\nSee our other pages."} for n in range(8)]
    rows.append({"text": rows[0]["text"].replace("Patient 77:\n", "")})
    edit = {"use": "replace", "settings": {"old": "Patient 77:\n"}}
    late = {"use": "replace", "after": "line_dedup", "settings": {"old": "the ", "new": "the\n"}}
    kept = run(write_rows(tmp_path / "in.jsonl", rows), own(early=edit | {"before": "minhash"}, late=late))
    assert sorted(row["text"] for row in kept) == sorted(article(n).replace("the ", "the\n") for n in range(8))
    assert [row["reason"] for row in rows_of(tmp_path / "out", "dropped")] == ["exact_duplicate"]
    signals = rows_of(tmp_path / "out", "signals")
    assert {line["text"] for row in signals for line in row["removed_lines"]} == {"See our other pages."}
    assert "Patient" not in json.dumps(json.loads((tmp_path / "out/summary.json").read_text()))


def test_a_stage_before_extraction_gets_the_html(own, tmp_path):
    (tmp_path / "in.warc.gz").write_bytes(warc_response("https://a/", f"<!--{page(article(1, 1))}-->"))
    kept = run(tmp_path / "in.warc.gz", own(unwrap={"use": "unwrap", "before": "extract"}))
    assert [row["text"] for row in kept] == [article(1, 1)]


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"use": "undeclared"}, 'sets "mood"'),
        ({"use": "broken"}, r"mine.py:broken\) failed on \w{32}: ZeroDivisionError"),
        ({"use": "chatty"}, "returned a str"),
        ({"use": "missing"}, "can't be loaded"),
        ({"use": "replace", "settings": {"odl": "a"}}, "doesn't take a document and the settings"),
        ({"use": "Strike", "settings": {"wrod": "a"}}, 'The nearest is "word"'),
        ({"use": "OneAHost", "settings": {"a": 1}}, "declares no `settings`"),
        ({"use": "OneAHost", "before": "extract"}, "compares across the corpus"),
        ({"use": "Tags", "after": "language"}, "mine reads the raw input. Put it before menus"),
        ({"use": "chatty", "after": "langauge"}, "Choose from read, safety, extract, menus, language"),
        ({"use": "chatty", "before": "read"}, 'can\'t go before "read"'),
    ],
)
def test_a_mistake_is_named(own, tmp_path, stage, message):
    with pytest.raises(FodderError, match=message):
        run(write_rows(tmp_path / "in.jsonl", [{"text": article(1)}]), own(mine=stage))


def test_the_score_of_a_model_of_ones_own_reaches_the_corpus(tmp_path):
    model, lines = str(tmp_path / "mine.ftz"), [feature_line(article(number), "en") for number in range(6)]
    train_fasttext(lines, score_targets([0, 1] * 3, 0, 1), model, 0.1)
    config = load_config("fast", [f"quality.models.cited={{path: {model}, label: 1}}"], skip=["quality", "heuristics"])
    curate([write_rows(tmp_path / "in.jsonl", [{"text": article(1)}])], tmp_path / "out", config)
    (row,), (signals,) = rows_of(tmp_path / "out"), rows_of(tmp_path / "out", "signals")
    assert row["score_cited"] == dict(signals["values"])["score_cited"] > 0.5
    assert row["score_cited"] == pytest.approx(FastTextModel(model).predict(article(1), "en")["1"], abs=1e-4)


def test_a_run_resumes_behind_any_stage_so_each_names_all_the_columns_that_it_reads(tmp_path, monkeypatch):
    files, config = write_crawl(tmp_path), make_config(tmp_path)
    config = load_config("fast", ["quality.min_score.general=0"], benchmarks=config.decontamination.benchmarks)
    out, one = tmp_path / "out", Execution(workers=1)
    curate(files, out, config, execution=one)
    expected = checksums(out)
    monkeypatch.setattr(FastTier, "score", None)
    names = [stage.name for stage in stages_to_run(config)]
    names = [*names[names.index("language") :], "report"]
    # A corpus stage never shares a pass with the stages before it, so only row stages can lean on a neighbour.
    for name in ("dirty_words", "dedup_keys", "heuristics", "decontamination", "quality", "pii", "report"):
        for later in names[names.index(name) :]:
            shutil.rmtree(*Path(f"{out}.work").glob(f"{later}-{'?' * 20}"))
        curate(files, out, config, execution=one)
        assert checksums(out) == expected, name


def test_the_text_is_stored_once_where_nothing_edits_it(tmp_path):
    rows = [{"text": article(n) + " Ask zelda@example.org." * (n == 0)} for n in range(5)]
    curate(
        [write_rows(tmp_path / "in.jsonl", rows)], tmp_path / "out", load_config("fast", skip=["quality", "heuristics"])
    )
    tables = {
        path.parent.name.partition("-")[0]: pa.ipc.open_file(path).read_all()
        for path in tmp_path.glob("out.work/*/*.arrow")
    }
    stored = {
        name: len(table) - table["text"].null_count for name, table in tables.items() if "text" in table.column_names
    }
    assert stored == {"read": 5, "menus": 0, "opt_out_copies": 0, "line_dedup": 0, "pii": 1}

import json
import re
from pathlib import Path

import pyarrow.parquet as pq
import pytest

ORIGINAL = "https://science.example.org/en/plate-tectonics"
MIRROR = "https://mirror.example.net/en/plate-tectonics"


def rows(folder):
    return pq.read_table(folder).to_pylist()


def load(path):
    return json.loads(Path(path).read_text())


def test_explain_tells_of_a_kept_page(run):
    story = run(f"explain march {ORIGINAL}")
    assert "11f53a30e0c4437ffd860190ba7567c6" in story
    assert "kept in the general domain" in story
    assert re.search(r"quality_score +1\.6476 +at least 0\.8", story)
    assert re.search(r"frequent_line, seen 15 times.*Field Notes is written for curious readers", story)


def test_explain_follows_a_duplicate_into_the_earlier_folder(run):
    story = run(f"explain june {MIRROR}")
    assert "dropped by minhash as near_duplicate" in story
    assert f"It lost to {ORIGINAL}" in story
    assert "285 words" in story
    assert "--set output.dropped_text=true" in story


def test_the_report_is_drawn_again(run):
    Path("june/report.html").unlink()
    run("report june")
    page = Path("june/report.html").read_text()
    for reason in ("duplicate_url", "exact_duplicate", "near_duplicate", "damaged_record", "too_few_stop_words"):
        assert reason in page
    assert MIRROR in page
    assert "An earlier Fodder made this folder" in page
    assert re.search(r"\b4\b\D+\b23\b", re.sub(r"<[^>]+>", " ", page)), "4 of 23 records were kept"


def test_a_new_crawl_is_deduplicated_against_the_folder(run):
    def losers(folder):
        return {row["url"]: row["duplicate_of"] for row in rows(f"{folder}/dropped") if row["duplicate_of"]}

    def superseded(folder):
        return {row["id"] for row in rows(f"{folder}/superseded")}

    run("curate inputs/2025-06.warc.gz --output again --config fast --workers 1 --against march")
    assert (len(losers("june")), len(superseded("june"))) == (11, 4)
    assert losers("again") == losers("june")
    assert superseded("again") == superseded("june")
    for table in ("corpus", "dropped", "signals", "keys", "superseded"):
        assert rows(f"june/{table}")[0].keys() - rows(f"again/{table}")[0].keys() == set(), "a column is gone"


def test_the_folder_takes_a_rerun(run):
    before = {row["url"] for row in rows("march/corpus")}
    run("curate inputs/2025-03.warc.gz --output march --config fast --workers 1")
    assert len(before) == 78
    assert {row["url"] for row in rows("march/corpus")} == before
    assert not Path("march/work").exists()


@pytest.mark.parametrize("output", ["again", "tokens"])
def test_the_folders_are_tokenized_without_what_was_superseded(run, output):
    run(f"tokenize march june --tokenizer tokenizer --output {output} --workers 1")
    inventory = load(f"{output}/inventory.json")
    assert inventory["left_out"] == {"superseded": 4}
    assert sum(cell["documents"] + cell["validation_documents"] for cell in inventory["cells"]) == 78
    assert sum(cell["tokens"] + cell["validation_tokens"] for cell in inventory["cells"]) == 86_979


def test_the_token_files_give_the_same_plan(run):
    run("mix plan tokens --tokens 8K --sequence-length 32 --anneal 25% --output again.json")
    assert load("again.json")["stages"] == load("recipe.json")["stages"]
    general = load("again.json")["stages"][0]["mix"]["general"]
    assert general == pytest.approx({"weight": 0.5, "tokens": 3000, "epochs": 3000 / 26_715})


def test_the_recipe_is_exported(run):
    run("mix export recipe.json --format megatron --output export")
    blend = load("export/megatron-1-main.json")["train"]
    shares = dict.fromkeys(("general", "reasoning", "code", "multilingual"), 0.0)
    tokens = 0
    for weight, prefix in zip(blend[::2], blend[1::2], strict=True):
        shares[Path(prefix).name.split("-")[1]] += float(weight)
        tokens += Path(f"{prefix}.bin").stat().st_size // 2
    assert shares == pytest.approx({"general": 0.5, "reasoning": 0.25, "code": 0.17, "multilingual": 0.08})
    assert tokens == 77_202


def test_the_folders_are_selected_from_without_what_was_superseded(run):
    run("select march june --output both --workers 1")
    replaced = {row["id"]: row["superseded_by"] for row in rows("june/superseded")}
    assert {row["id"]: row["duplicate_of"] for row in rows("both/dropped")} == replaced
    assert {row["source"] for row in rows("both/corpus")} == {"2025-03.warc.gz", "2025-06.warc.gz"}
    assert "fodder-v1" not in "".join(Path("both", name).read_text() for name in ("manifest.json", "report.html"))
    old = {row["id"]: row for row in rows("march/keys") + rows("june/keys")}
    assert all(old[row["id"]].items() <= row.items() for row in rows("both/keys"))
    assert "dropped by read as superseded" in run(f"explain both {min(replaced)}")
    run("tokenize march both --tokenizer tokenizer --output again --workers 1")
    assert load("again/inventory.json")["left_out"] == {"superseded": 4}


def test_a_folder_is_curated_again_and_mixes_with_its_old_self(run, fodder):
    run("curate june --output again --config fast --workers 1 --skip quality")
    kept = {row["id"]: (row["url"], row["date"], "2025-06.warc.gz") for row in rows("june/corpus")}
    assert {row["id"]: (row["url"], row["date"], row["source"]) for row in rows("again/corpus")} == kept
    run("select march june again --output both --workers 1")
    assert sorted(row["reason"] for row in rows("both/dropped")) == ["duplicate_id"] * 4 + ["superseded"] * 4
    assert len(rows("both/corpus")) == 78
    assert {row["junk_score"] for row in rows("both/corpus") if row["id"] not in kept} == {None}
    refused = fodder("select", "march", "--output", "clean", "--top", "10%", "--by", "junk_score", "--lowest")
    assert "No input has the column junk_score" in refused.err

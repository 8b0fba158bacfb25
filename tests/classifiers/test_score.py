"""`fodder score`, and the shipped models."""

import hashlib
import json
import subprocess
import sys
import unicodedata

import numpy as np
import pyarrow.parquet as pq
import pytest

from classifiers import (
    Encoders,
    FastTier,
    QualitySettings,
    Reading,
    apply_encoded,
    check_quality,
    resolve_models,
    route,
)
from classifiers.annotation.rubric import load_rubric
from classifiers.embedding import Embedder, find_gpu
from classifiers.fitting.evaluation import evaluate
from classifiers.models import ENCODER_HEAD, FAST_MODEL, WEIGHTS
from classifiers.scores import SCORE_NAMES
from curation.document import CODE, PROSE
from curation.extraction import ExtractSettings, extract
from fodder.demo_crawl.articles import read_articles
from fodder_core.errors import FodderError
from pipelines.config import load_config

LESSON = (
    "Photosynthesis is the process by which plants turn light into chemical energy. Inside each leaf, chlorophyll "
    "absorbs sunlight, and the cell uses that energy to split water. Oxygen is released into the atmosphere, while "
    "carbon dioxide is built into sugar. Students can observe this by placing pondweed under a lamp and counting the "
    "bubbles. Because animals eat plants, almost every food chain on Earth begins with this reaction. "
    "The process has two stages. In the first, which takes place in the membranes of the chloroplast, light excites "
    "electrons, and their energy is stored in molecules called ATP. In the second, known as the Calvin cycle, enzymes "
    "use those molecules to fix carbon. Three factors can limit the rate: the intensity of the light, the temperature "
    "and the concentration of carbon dioxide. To learn which one matters, a class can change one at a time and draw a "
    "graph of the results. For example, moving the lamp twice as far away gives the plant a quarter of the light. "
    "Scientists study these limits to understand how forests and oceans respond to a changing climate, and how "
    "farmers can grow more food with less water. Children often think that a tree is made from soil, but most of its "
    "mass comes from the air, as experiments in the seventeenth century first suggested."
)
ADVERT = "Best casino bonus!!! Click here to sign up now and get free spins. Cheap deals, buy today, free shipping!"
PROGRAM = (
    "import os\n\n\ndef sizes(folder):\n    result = {}\n    for name in os.listdir(folder):\n"
    "        result[name] = os.path.getsize(os.path.join(folder, name))\n    return result\n"
)
PROOF = (
    r"We prove that $\sqrt{2}$ is irrational. Suppose $\sqrt{2} = \frac{p}{q}$ for coprime integers $p$ and $q$. "
    r"Then $p^2 = 2q^2$, so $p$ is even. Writing $p = 2k$ gives $q^2 = 2k^2$, hence $q$ is even, a contradiction."
)
GERMAN = (
    "Der Trainer lobte nach dem Spiel seine Mannschaft, die in der zweiten Halbzeit drei Tore schoss. "
    "Mit dem Sieg steht der Verein in der Liga nun auf dem ersten Platz, und am Samstag beginnt das Turnier."
)
FAST = QualitySettings(encoder=False)


@pytest.fixture(scope="module")
def fast_tier():
    return FastTier(resolve_models(FAST))


@pytest.fixture(scope="module")
def all_models():
    try:
        return resolve_models(QualitySettings())
    except FodderError as error:
        pytest.skip(str(error))


def untrained_rows(shared_data, name):
    rows = pq.read_table(shared_data / "labelled" / f"{name}.parquet").to_pylist()
    return [row for row in rows if int(hashlib.sha256(row["text"].encode()).hexdigest(), 16) % 100 < 13]


@pytest.mark.parametrize("preset", ["fast", "llama3"])
def test_every_row_is_scored_in_order(fodder, tmp_path, request, preset):
    if preset == "llama3":
        request.getfixturevalue("all_models")
    lines = [json.dumps({"text": text}) for text in (LESSON, ADVERT, " ", PROGRAM, PROOF)]
    (tmp_path / "z.jsonl").write_text("\n".join([*lines, "{broken", json.dumps({"text": GERMAN})]))
    (tmp_path / "a.html").write_text(f"<html><body><article><p>{LESSON}</p></article></body></html>")
    output = tmp_path / "scores.parquet"
    run = fodder("score", tmp_path / "z.jsonl", tmp_path / "a.html", "--output", output, "--config", preset)
    lesson, advert, blank, program, proof, broken, german, page = pq.read_table(output).to_pylist()
    assert (lesson["language"], lesson["topic"], lesson["domain"]) == ("en", "Science & Technology", "general")
    assert lesson["quality_score"] > 2 > 1 > advert["quality_score"]
    assert (program["domain"], program["topic"], proof["domain"]) == ("code", "Software Development", "reasoning")
    assert (german["language"], german["topic"], german["domain"]) == ("de", "Sports & Fitness", "multilingual")
    found = extract((tmp_path / "a.html").read_bytes(), None, None, ExtractSettings())
    assert (found.text, found.evidence["link_share"]) == (LESSON, 0)
    reading, models = (
        Reading(LESSON, "en", found.line_kinds, found.evidence),
        resolve_models(load_config(preset).quality),
    )
    expected = apply_encoded(FastTier(models).score(reading), Encoders(models).score([reading])[0])
    assert page["quality_score"] == pytest.approx(expected.quality_score)
    assert max(lesson["junk_score"], program["junk_score"], proof["junk_score"]) < 0.3 < 0.7 < advert["junk_score"]
    assert lesson["adult_score"] < 0.05
    assert lesson["format"] == "Knowledge Article"
    assert (blank["quality_score"], broken["problem"]) == (None, "invalid_json")
    assert blank["problem"]
    assert "invalid_json 1" in run.err
    assert (lesson["source"], page["source"]) == ("z.jsonl", "a.html")


def test_decomposed_text_scores_as_composed_text(fodder, tmp_path, write_jsonl):
    text = "Les élèves étudient la géométrie à l'école, où le théorème est démontré après la récréation."
    rows = write_jsonl(
        tmp_path / "rows.jsonl", [{"text": unicodedata.normalize(form, text)} for form in ("NFC", "NFD")]
    )
    fodder("score", rows, "--output", tmp_path / "scores.parquet", "--config", "fast")
    composed, decomposed = pq.read_table(tmp_path / "scores.parquet").to_pylist()
    assert decomposed == composed
    assert composed["language"] == "fr"


def test_an_input_without_text_leaves_the_earlier_scores(fodder, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"text": "broken')
    (output := tmp_path / "scores.parquet").write_bytes(b"earlier")
    run = fodder("score", tmp_path / "rows.jsonl", "--output", output, "--config", "fast")
    assert (run.code, output.read_bytes()) == (1, b"earlier")


def test_scores_never_overwrite_their_input(fodder, tmp_path, write_jsonl):
    import pyarrow as pa

    pq.write_table(pa.table({"text": [LESSON]}), path := tmp_path / "rows.parquet")
    assert "also an input" in fodder("score", path, "--output", path, "--config", "fast").err
    assert pq.read_table(path).column_names == ["text"]


def test_an_encoded_score_does_not_depend_on_its_neighbours(all_models):
    encoders, pages = Encoders(all_models), [Reading(ADVERT, "en"), Reading(GERMAN, "de"), Reading(PROOF, "en")]
    assert encoders.score(pages) == [*encoders.score(pages[:1]), *encoders.score(pages[1:])]


def test_the_encoder_in_int8_agrees_with_torch_which_a_gpu_runs(all_models):
    texts, folder = [LESSON, ADVERT, GERMAN, PROGRAM, "", "字" * 5000], all_models.by_role["encoder"].base
    ours, exact = Embedder(folder).embed(texts), Embedder(folder, "cpu").embed(texts)
    assert np.abs(ours - exact).mean() < 0.1 * exact.std(0).mean()


def test_our_encoder_does_not_overrule_a_users_fasttext(all_models, plain_fasttext):
    own = resolve_models(
        QualitySettings(encoder=False, models={"quality": {"path": str(plain_fasttext), "label": "hq"}})
    )
    both = type(own)(all_models.by_role | own.by_role)
    assert Encoders(both).score([Reading(ADVERT, "en")])[0].keys() == {*SCORE_NAMES, "junk_kind"} - {"quality"}


@pytest.mark.parametrize(("subject", "domain"), [("code", "code"), ("math", "reasoning"), ("history", "general")])
def test_a_tutorial_that_is_mostly_prose_goes_to_the_domain_of_what_it_teaches(fast_tier, subject, domain):
    bodies = [f"<h1>{article.title}</h1>{article.to_html()}".encode() for article in read_articles(subject)]
    pages = [extract(body, "https://example.org/", "text/html; charset=utf-8", ExtractSettings()) for body in bodies]
    assert {route(fast_tier.score(Reading(page.text, "en", page.line_kinds)), "en", FAST) for page in pages} == {domain}


def test_marked_code_counts_in_any_language(fast_tier):
    text = "説明\n変数 甲 は 乙 を 足す こと を 繰り返す"
    assert fast_tier.score(Reading(text, "ja", bytes([PROSE, CODE]))).code_score > 0.5
    assert fast_tier.score(Reading(text, "ja", bytes([PROSE, PROSE]))).code_score < 0.5


@pytest.mark.parametrize("text", ["", "\0", "a\ud800b", "word " * 2_000_000], ids=len)
@pytest.mark.parametrize("language", ["en", "und"])
def test_any_text_gets_scores_in_range(fast_tier, text, language):
    scores = fast_tier.score(Reading(text, language))
    assert 0 <= scores.quality_score <= 5
    assert 0 <= scores.code_score <= 0.5
    assert 0 <= scores.reasoning_score <= 0.5


@pytest.mark.parametrize(
    ("name", "column", "field", "metric", "least"),
    [
        ("quality/fineweb_edu_llama3", "score", "quality_score", "Spearman", 0.60),
        ("topics/weborganizer", "topic", "topic", "Accuracy", 0.73),
    ],
)
def test_the_fast_tier_meets_its_targets(fast_tier, shared_data, name, column, field, metric, least):
    rows = untrained_rows(shared_data, name)
    predicted = [getattr(fast_tier.score(Reading(row["text"], "en")), field) for row in rows]
    assert evaluate([row[column] for row in rows], predicted)[metric].value >= least


@pytest.mark.parametrize(
    ("name", "domain"),
    [
        ("topics/math_stackexchange", "reasoning"),
        ("topics/code_github", "code"),
        ("webtext/wikipedia", "general"),
        ("webtext/wikipedia", "multilingual"),
    ],
)
def test_good_text_survives_in_its_domain(fast_tier, shared_data, name, domain):
    kept = []
    for row in untrained_rows(shared_data, name):
        language = row.get("language", "en")
        if (language != "en") == (domain == "multilingual"):
            scores = fast_tier.score(Reading(row["text"], language))
            kept.append(route(scores, language, FAST) == domain and not check_quality(scores, domain, language, FAST))
    assert sum(kept) >= 0.9 * len(kept) > 0


def test_the_topics_are_spelled_as_in_the_data(shared_data):
    topics = pq.read_table(shared_data / "labelled/topics/weborganizer.parquet", columns=["topic"])["topic"]
    assert set(load_rubric("topic").labels) == set(topics.to_pylist())


def test_each_shipped_model_has_its_own_card_and_all_are_small():
    for file in (FAST_MODEL, ENCODER_HEAD):
        assert hashlib.sha256(file.read_bytes()).hexdigest() in file.with_name(f"{file.name}.md").read_text()
    assert sum(file.stat().st_size for file in WEIGHTS.iterdir()) < 15_000_000


@pytest.mark.parametrize("encoder", [False, True])
def test_no_tier_needs_torch_on_a_cpu(request, encoder):
    if encoder and request.getfixturevalue("all_models") and find_gpu():
        pytest.skip("This machine has a GPU.")
    program = (
        f"import sys; from classifiers import *; models = resolve_models(QualitySettings(encoder={encoder}));"
        "page = Reading('a', 'en'); FastTier(models).score(page); Encoders(models).score([page]);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

"""The summary doesn't depend on how documents fall into blocks, and doesn't grow with them."""

import hashlib
import json
import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curation.document import Document, Drop
from curation.privacy import PiiSettings
from fodder.reports.histograms import read_histograms
from fodder.reports.profiles import Profile
from fodder_core.schema import FAST_DOMAIN
from fodder_core.summary import read_summary
from pipelines.config import load_config
from pipelines.curate.run import prepare_stages
from pipelines.curate.samples import Samples
from pipelines.curate.summary import summarize, write_summary
from pipelines.engine import Batch
from pipelines.engine.source import apply_stage
from pipelines.engine.tally import Stopwatch, merge_tallies
from pipelines.stage_list import measure, stages_to_run

CONFIG = load_config("fast")
STAGES = stages_to_run(CONFIG)


def document(number, text="Some text.", **fields):
    id = hashlib.md5(str(number).encode()).hexdigest()
    return Document(id, text=text, uncut_text=text, **{"language": "en", "domain": "general"} | fields)


def tally_of(block, samples):
    return summarize(block, STAGES) | samples.enter(block)


def written(folder, tallies):
    write_summary(str(folder), merge_tallies(tallies))
    return read_summary(str(folder))


def varied(count):
    rng, entries = random.Random(0), []
    for number in range(count):
        line, reason = rng.randrange(60), rng.choice([None, None, "low_quality", "low_wikipedia_score"])
        removed = {"line": 1, "reason": "frequent_line", "count": 7 + line // 4, "text": f"Footer {line}"}
        entry = document(
            number,
            f"Text {number}\nFooter {line}",
            url=f"https://www.Site{int(rng.paretovariate(1))}.example:8080/{number}",
            quality_score=5 * rng.random(),
            junk_score=rng.choice([None, rng.random()]),
            format=rng.choice([None, "Tutorial", "FAQ"]),
            language=rng.choice(["en", "th"]),
            values={"copies": rng.choice([1, 1, 2, 3, number])},
            removed_lines=[removed],
            stage=reason and "quality",
            drop=reason and Drop(reason),
        )
        entry.text = f"Text {number}"
        entries.append(entry)
    return entries


def test_blocks_workers_and_retries_change_nothing(tmp_path):
    entries = varied(400)
    whole = written(tmp_path, [tally_of(entries, Samples(CONFIG.pii))])
    for seed in range(4):
        rng, tallies = random.Random(seed), []
        shuffled, workers = rng.sample(entries, len(entries)), [Samples(CONFIG.pii) for _ in range(1 + seed)]
        for start in range(0, len(entries), size := rng.choice([7, 50])):
            block = shuffled[start : start + size]
            if rng.random() < 0.3:
                tally_of(block, rng.choice(workers))
            tallies.append(tally_of(block, rng.choice(workers)))
        assert written(tmp_path, rng.sample(tallies, len(tallies))) == whole

    candidates = entries
    low = sorted(each.id for each in candidates if each.reason == "low_quality")
    assert [sample["id"] for sample in whole["samples"]["quality"]["low_quality"]] == low[:5]
    copies = sorted((each.values["copies"] for each in candidates), reverse=True)
    assert [cluster["copies"] for cluster in whole["clusters"]] == copies[:10]
    assert {line["text"] for line in whole["frequent_lines"]} == {f"Footer {line}" for line in range(40, 60)}
    on_first = [each for each in candidates if "Site1." in each.url]
    first = {"site": "site1.example", "records": len(on_first), "kept": sum(not each.drop for each in on_first)}
    assert (whole["sites"]["top"][0], whole["sites"]["sampled"]) == (first, 400)


def test_the_profile_equals_a_recount_of_the_kept_documents():
    entries = [*varied(300), document(-1, quality_score=5.0, junk_score=math.nan)]
    profile = Profile(merge_tallies(summarize(entries[start::3], STAGES) for start in range(3))["profile"])
    kept = [each for each in entries if not each.drop]
    for language in ("en", "th"):
        scores = [each.junk_score for each in kept[:-1] if each.language == language and each.junk_score is not None]
        assert profile.mean("junk_score", [language]) == pytest.approx(np.mean(scores), abs=1e-4)
    assert (profile.mean("junk_score", ["de"]), profile.shares("topic")) == (None, {})
    assert profile.counts["format"] == Counter(each.format for each in kept if each.format)
    counts, _ = np.histogram([each.quality_score for each in kept], 20, (0, 5))
    bars = profile.plot_quality(profile).series[0].points
    assert [share for _, share in bars[::2]] == pytest.approx(100 * counts / len(kept))


def test_random_pages_are_kept_ones_drawn_evenly_whatever_their_ids():
    entries = sorted((document(n, domain="code" if n < 100 else "general") for n in range(2000)), key=lambda d: d.id)
    places, drawn = {each.id: place for place, each in enumerate(entries)}, []
    for start in range(10):
        block = [*entries[start::10], document(-1, stage="quality", drop=Drop("junk"))]
        drawn += [page for _, page in Samples(CONFIG.pii).enter(block)["random_pages"]]
    assert len(drawn) == 200
    assert np.mean([places[page["id"]] for page in drawn]) == pytest.approx(1000, abs=120)  # Three standard errors.
    assert 2 <= sum(page["domain"] == "code" for page in drawn) <= 19


@pytest.mark.parametrize(
    ("stage", "reason", "adult_score", "is_shown"),
    [
        ("safety", "adult", None, False),
        ("pii", "dense_site", 0, False),
        ("quality", "junk", 0.9, False),
        ("quality", "junk", 0.1, True),
    ],
)
def test_no_part_of_a_page_that_is_unfit_to_pass_around_is_sampled(stage, reason, adult_score, is_shown):
    removed = [{"line": 1, "reason": "frequent_line", "count": 9, "text": "Quux menu"}]
    entry = document(0, "Quux text\nQuux menu", stage=stage, drop=Drop(reason), removed_lines=removed)
    entry.adult_score, entry.values["copies"] = adult_score, 2
    tally = Samples(CONFIG.pii).enter([entry])
    assert (len(tally["samples"][stage][reason]), "Quux" in json.dumps(tally)) == (1, is_shown)


def test_dropped_text_is_whole_and_redacted_even_where_the_corpus_is_not():
    config = load_config("fast", ["output.dropped_text=true", "pii.phone=count"], skip=["pii", "safety"])
    entries = [document(n, "Mail zelda@example.org\nPhone: 467 3395") for n in range(2)]
    entries[0].text, entries[0].drop, entries[0].stage = "", Drop("empty_after_line_dedup"), "line_dedup"
    apply_stage(prepare_stages(config)[-1], Batch(entries), Stopwatch({}))
    assert [each.dropped_text for each in entries] == ["Mail <EMAIL_ADDRESS>\nPhone: <PHONE_NUMBER>", None]


def test_sites_of_a_large_run_are_estimated_from_a_bounded_sample(tmp_path):
    hosts = ["big.example" if number % 10 == 0 else f"s{number}.example" for number in range(40_000)]
    candidates = [document(n, url=f"http://{host}/", language=None) for n, host in enumerate(hosts)]
    tallies = [summarize(candidates[start::4], STAGES) for start in range(4)]
    sites = written(tmp_path, tallies)["sites"]
    assert 20_000 < sites["sampled"] <= 20_480
    assert sites["top"] == [{"site": "big.example"} | dict.fromkeys(("records", "kept"), pytest.approx(4000, rel=0.05))]


@given(st.lists(st.floats(0, 5) | st.integers(0, 50).map(lambda n: n / 10), min_size=1), st.data())
def test_what_another_threshold_would_keep_equals_a_recount(scores, data):
    lengths = st.lists(st.integers(0, 120) | st.integers(0, 10**6), min_size=len(scores), max_size=len(scores))
    values = {"quality_score": scores, "words": data.draw(lengths), "ellipses": [round(s / 20, 2) for s in scores]}
    candidates = [
        document(n, quality_score=score, values={"words": words, "ellipses": ellipses})
        for n, (score, words, ellipses) in enumerate(zip(*values.values(), strict=True))
    ]
    histograms = read_histograms(summarize(candidates, STAGES))
    assert Counter(each.name for each in histograms) == Counter(list(values))
    for histogram in histograms:
        for side, sign in (("min", 1), ("max", -1)):
            for choice in histogram.choices(side) if histogram.limits(side) else ():
                assert choice.passing == sum(sign * value >= sign * choice.limit for value in values[histogram.name])
        bars = histogram.plot().series[0].points
        assert sum(height for _, height in bars[::2]) == len(scores)


def test_heuristics_count_under_the_domain_that_they_ran_in():
    moved = document(0, domain="code", quality_score=1.0, values={"words": 60, FAST_DOMAIN: 0})
    limits = {
        limit.name: (limit.domain, limit.low)
        for limit, _ in (check for stage in STAGES for check in measure(moved, stage))
    }
    assert limits == {"words": ("general", 50), "quality_score": ("code", CONFIG.quality.min_score.code)}


@pytest.mark.parametrize("policy", ["redact", "count"])
def test_a_sample_is_cut_after_redaction_whatever_the_policy(policy):
    text = "\n".join(["a " * 145 + "zelda.quux@example.org", *["Filler line."] * 30, "Menu", "The end."])
    removed = [{"line": 31, "reason": "frequent_line", "count": 9, "text": "Menu"}]
    entry = document(0, text, url="https://a.example/zelda.quux@example.org", removed_lines=removed)
    entry.text = text.replace("Menu\n", "")
    tally = Samples(PiiSettings(email=policy)).enter([entry])
    assert "zelda" not in json.dumps(tally)
    [(_, sample)] = tally["samples"]["kept"]["general"]
    assert sample["lines"][0] == ["a " * 145 + "<EMAIL_ADD…", None]
    assert sample["lines"][-3:] == [15, ["Menu", "frequent_line"], 1]

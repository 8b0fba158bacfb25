import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers import QualitySettings, Scores, apply_encoded, check_quality, needs_encoder, route, thresholds_for
from classifiers.scores import value_of
from curation.document import Drop
from fodder_core.errors import FodderError
from fodder_core.settings import build_settings

DEFAULTS = QualitySettings()


def settings(*overrides):
    return build_settings(QualitySettings, {}, overrides)


@pytest.mark.parametrize(
    ("code", "reasoning", "language", "domain"),
    [
        (0.1, 0.1, "en", "general"),
        (0.5, 0.5, "th", "multilingual"),
        (0.6, 0.1, "und", "code"),
        (0.1, 0.6, "de", "reasoning"),
        (0.9, 0.7, "en", "code"),
        (0.7, 0.9, "en", "reasoning"),
    ],
)
def test_a_document_goes_to_its_strongest_domain(code, reasoning, language, domain):
    assert route(Scores(code_score=code, reasoning_score=reasoning), language, DEFAULTS) == domain


def test_the_routing_thresholds_can_be_moved():
    scores = Scores(code_score=0.7, reasoning_score=0.6)
    assert route(scores, "en", settings("min_code_score=0.8")) == "reasoning"
    assert route(scores, "en", settings("min_code_score=0.8", "min_reasoning_score=0.8")) == "general"


def test_each_domain_has_its_own_threshold():
    chosen = settings("min_score.general=2", "min_score.code=0.5")
    assert check_quality(Scores(quality_score=1.0), "general", "en", chosen) == Drop("low_quality", 1.0)
    assert check_quality(Scores(quality_score=1.0), "code", "en", chosen) is None
    assert check_quality(Scores(quality_score=2.0), "general", "en", chosen) is None


def test_a_languages_own_threshold_wins_and_norwegian_is_not_false():
    chosen = settings("min_score.multilingual=1", "min_score_by_language={no: 2.5, DE: 0.2}")
    lowest = {code: thresholds_for("multilingual", code, chosen)["quality_score"] for code in ("no", "de", "fr")}
    assert lowest == {"no": 2.5, "de": 0.2, "fr": 1}


@pytest.mark.parametrize("encoder", [True, False])
def test_no_language_is_held_to_the_english_standard(encoder):
    chosen = settings(f"encoder={encoder}", "min_score.general=3")
    assert 0 < thresholds_for("multilingual", "de", chosen)["quality_score"] <= 0.85


@pytest.mark.parametrize("language", ["de", "yo", "und"])
@pytest.mark.parametrize("domain", ["multilingual", "code", "reasoning"])
def test_every_language_has_a_threshold(language, domain):
    assert check_quality(Scores(quality_score=0.1), domain, language, DEFAULTS) == Drop("low_quality", 0.1)
    assert check_quality(Scores(quality_score=1.5), domain, language, DEFAULTS) is None


def test_junk_is_dropped_with_its_kind_whatever_its_quality():
    scores = Scores(quality_score=3, junk_score=0.75, junk_kind="gambling")
    assert check_quality(scores, "general", "en", DEFAULTS) == Drop("junk", "0.75, gambling")
    assert check_quality(scores, "general", "en", settings("max_junk_score=0.8")) is None


def test_the_wikipedia_threshold_applies_to_english_prose_alone():
    scores, chosen = Scores(quality_score=3, extra={"wikipedia": 0.2}), settings("min_wikipedia_score=0.3")
    assert check_quality(scores, "general", "en", chosen) == Drop("low_wikipedia_score", 0.2)
    assert check_quality(scores, "code", "en", chosen) is None
    assert not needs_encoder(scores, "en", chosen)


def test_the_encoder_reads_only_where_it_could_change_the_outcome():
    def reads(chosen=DEFAULTS, reads_kept=False, **scores):
        return needs_encoder(Scores(**{"quality_score": 1.5} | scores), "en", chosen, reads_kept)

    strict = settings("min_score.general=3.5", "encoder_margin=0.1")
    assert [reads(strict, quality_score=score) for score in (3.1, 3.2, 3.8, 3.9)] == [False, True, True, False]
    assert [reads(junk_score=score) for score in (0.1, 0.4, 0.7, 0.9)] == [False, True, True, False]
    assert [reads(code_score=score) for score in (0.1, 0.4, 0.7, 0.9)] == [False, True, True, False]
    assert reads(adult_score=0.05)
    assert [reads(reads_kept=True, junk_score=score) for score in (0.1, 0.9)] == [True, False]
    assert reads(settings("encoder_reads=all"), junk_score=0.9)
    assert not reads(settings("encoder=false", "encoder_reads=all"), junk_score=0.5)


@pytest.mark.parametrize(
    ("language", "scores", "cut"),
    [
        ("en", {}, 2.2),
        ("zh", {}, 1.5),
        ("de", {}, 2.1),
        ("en", {"code_score": 1}, 2.8),
        ("en", {"reasoning_score": 1}, 2.8),
    ],
)
def test_the_encoder_reads_where_the_best_tenth_of_each_domain_starts(language, scores, cut):
    assert needs_encoder(Scores(quality_score=cut, **scores), language, DEFAULTS)
    assert not needs_encoder(Scores(quality_score=cut + 1, **scores), language, DEFAULTS)


def test_answers_and_guides_have_a_lower_threshold_unless_one_is_set():
    def kept(format, chosen):
        return not check_quality(Scores(quality_score=0.8, format=format), "general", "en", chosen)

    assert (kept("Q&A Forum", DEFAULTS), kept("Product Page", DEFAULTS)) == (True, False)
    assert not kept("Q&A Forum", settings("min_score.general=0.9"))


def test_a_users_transformer_runs_without_ours_and_is_not_gated_by_our_scale():
    chosen = settings("encoder=false", "models.quality=some/classifier", "min_score.general=3")
    assert needs_encoder(Scores(quality_score=0.5), "en", chosen)
    assert not needs_encoder(Scores(quality_score=4), "de", chosen)


@given(st.floats(0, 5), st.floats(0, 1), st.floats(0, 1), st.floats(0, 5), st.sampled_from(["en", "de", "yo"]))
def test_whatever_a_gpu_leaves_unread_is_dropped(quality, code, wikipedia, lowest, language):
    chosen = QualitySettings(min_score={"general": lowest}, min_wikipedia_score=0.3)
    scores = Scores(None, quality, code, 0.0, {"wikipedia": wikipedia})
    assert needs_encoder(scores, language, chosen, reads_kept=True) or check_quality(
        scores, route(scores, language, chosen), language, chosen
    )


def test_encoded_values_replace_only_what_they_name():
    fast = Scores("Games", 1.0, 0.2, 0.3, {"wikipedia": 0.4})
    assert apply_encoded(fast, {"quality": 2.0, "topic": "Health", "edu": 3.0}) == Scores(
        "Health", 2.0, 0.2, 0.3, {"wikipedia": 0.4, "edu": 3.0}
    )


@pytest.mark.parametrize(
    ("name", "prediction", "label", "value"),
    [
        ("quality", 5.7, None, 5.0),
        ("edu", 5.7, None, 5.7),
        ("quality", {"0": 0.5, "4": 0.5}, None, 2.0),
        ("quality", {"0": 0.2, "1": 0.8}, None, 4.0),
        ("quality", {"hq": 0.2, "cc": 0.8}, "hq", 1.0),
        ("code", {"0": 0.5, "4": 0.5}, None, 0.5),
        ("topic", {"Games": 0.4, "Health": 0.6}, None, "Health"),
    ],
)
def test_a_prediction_is_put_on_its_scores_scale(name, prediction, label, value):
    assert value_of(name, prediction, label) == value


def test_a_replacement_takes_no_threshold_of_its_own():
    with pytest.raises(FodderError, match="takes no min_score"):
        settings("models.quality={path: a.bin, min_score: 1}")

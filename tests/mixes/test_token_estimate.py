import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fodder_core.errors import FodderError
from mixes.token_estimate import load_estimator
from mixes.tokenizer import load_tokenizer


@pytest.fixture(scope="module")
def tokenizer():
    try:
        return load_tokenizer().build()
    except FodderError:
        pytest.skip("needs the default tokenizer, from the Hugging Face hub")


def test_the_estimate_is_near_the_tokenizers_count_in_every_script(shared_data, tokenizer):
    """The costs were fitted without the Universal Declaration, whose legal prose is unlike a crawl's."""
    rows = pq.read_table(shared_data / "labelled/lid/udhr.parquet").to_pylist()
    ratios = {}
    for language in ("en", "de", "tr", "vi", "id", "ru", "el", "ar", "he", "hi", "ta", "th", "zh", "ja", "ko", "am"):
        text = " ".join(row["text"] for row in rows if row["bcp47"].split("-")[0] == language)
        ratios[language] = load_estimator().estimate(text, language) / len(tokenizer.encode(text))
    assert ratios == dict.fromkeys(ratios, pytest.approx(1, abs=0.15))


@given(st.text(st.characters(codec=None)), st.sampled_from(["en", "th", "xx", None]))
def test_any_text_in_any_language_has_an_estimate_that_adds_up(text, language):
    once, twice = (load_estimator().estimate(text * times, language) - 1 for times in (1, 2))
    assert 0 <= once <= 2 * len(text.encode(errors="surrogatepass"))
    assert twice == pytest.approx(2 * once, abs=1)

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fodder_core.errors import FodderError
from training.model.shapes import PRESETS, Architecture, proxy_shape
from training.model.sizing import choose_shape
from training.settings import ModelSettings


@pytest.mark.parametrize(
    ("name", "params"),
    [("1b", 1_235_814_400), ("8b", 8_030_261_248), ("70b", 70_553_706_496), ("405b", 405_853_388_800)],
)
def test_presets_have_the_published_parameter_counts(name, params):
    from training.model.llama import Llama

    architecture = Architecture(**PRESETS[name].model_dump(), vocab_size=128_256, context_length=8192)
    assert architecture.params == sum(weight.numel() for weight in Llama(architecture).parameters()) == params


@given(st.floats(0, 6), st.sampled_from([256, 4096, 49_152, 128_256]))
def test_a_proxy_is_near_the_size_asked_for(exponent, vocab_size):
    params = min(5 * 10**11, round((20_000 + 40 * vocab_size) * 10**exponent))
    shape = proxy_shape(params, vocab_size)
    assert shape.count_params(vocab_size) == pytest.approx(params, rel=0.12)
    type(shape).model_validate(shape.model_dump())


@pytest.mark.parametrize(("typed", "size"), [("8B", "8b"), (" Tiny", "tiny"), ("20M", 20_000_000), ("3e5", 300_000)])
def test_a_size_is_a_preset_or_a_count(typed, size):
    assert ModelSettings(size=typed).size == size


def test_a_size_that_the_vocabulary_alone_exceeds_is_refused():
    with pytest.raises(FodderError, match="smaller tokenizer"):
        choose_shape(ModelSettings(size="100K"), 128_256, 10**6)


def test_flops_count_matrices_and_attended_pairs():
    model = Architecture(layers=3, width=4, ffn_width=5, heads=2, kv_heads=1, vocab_size=7, context_length=8)
    matrices = 3 * (16 + 8 + 8 + 16 + 3 * 20) + 28
    assert model.training_flops(tokens=10, attended_pairs=55) == 6 * matrices * 10 + 12 * 3 * 4 * 55

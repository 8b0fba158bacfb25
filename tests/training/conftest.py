import numpy as np
import pytest

from benchmarks.made_up_corpus import write_source, write_tokenizer
from fodder_core.settings import build_settings
from mixes.recipe import Recipe, build_stage, save_recipe
from training.settings import TrainSettings

VOCAB_SIZE = 101
SETTINGS = {
    "model": {"shape": {"layers": 2, "width": 32, "ffn_width": 48, "heads": 4, "kv_heads": 2}},
    "batch": {"tokens": 96},
    "hardware": {"device": "cpu"},
    "tensorboard": False,
}


@pytest.fixture(scope="session")
def corpus_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus")


@pytest.fixture(scope="session")
def recipe(corpus_folder):
    """Odd sizes on purpose: no stage is a whole number of sequences, and no batch splits evenly between two ranks."""
    lengths = np.random.default_rng(0).integers(2, 60, 80).tolist()
    sources = {
        "web": write_source(corpus_folder / "web", lengths, VOCAB_SIZE),
        "code": write_source(corpus_folder / "code", lengths[:10], VOCAB_SIZE, seed=1),
    }
    stages = [
        build_stage(sources, {"web": 0.7, "code": 0.3}, 1500, 31),
        build_stage(sources, {"web": 0.2, "code": 0.8}, 777, 47, "anneal", "anneal"),
    ]
    made = Recipe(tokenizer=write_tokenizer(corpus_folder / "tokenizer", VOCAB_SIZE), sources=sources, stages=stages)
    save_recipe(made, str(corpus_folder / "recipe.json"))
    return made


@pytest.fixture(scope="session")
def settings():
    return lambda *overrides: build_settings(TrainSettings, SETTINGS, overrides)


@pytest.fixture(scope="session")
def train_arguments(recipe, corpus_folder, settings):
    (corpus_folder / "settings.yaml").write_text(settings().model_dump_json(exclude_unset=True))
    return ["train", str(corpus_folder / "recipe.json"), "--config", str(corpus_folder / "settings.yaml")]


@pytest.fixture(scope="session")
def unbroken(recipe, settings, tmp_path_factory):
    """The folder of a run that nothing disturbed."""
    from training.pretrain import train

    folder = tmp_path_factory.mktemp("unbroken")
    train(recipe, folder, settings("validation.every_steps=5"))
    return folder


@pytest.fixture(scope="session")
def assert_same_run(unbroken):
    from safetensors.numpy import load_file

    from training.outputs.records import read_metrics, read_summary

    def check(folder, tolerance=0.0):
        curves = [
            [(m.step, m.tokens, m.loss, m.gradient_norm) for m in read_metrics(run)] for run in (folder, unbroken)
        ]
        np.testing.assert_allclose(*curves, rtol=tolerance)
        for got, want in zip(*(read_summary(run).sources.values() for run in (folder, unbroken)), strict=True):
            assert got.drawn_tokens == want.drawn_tokens
            np.testing.assert_allclose(got.validation_loss, want.validation_loss, rtol=tolerance)
        got, want = (load_file(run / "model" / "model.safetensors") for run in (folder, unbroken))
        for name in want:
            np.testing.assert_allclose(got[name], want[name], rtol=0, atol=tolerance, err_msg=name)

    return check


@pytest.fixture(scope="session")
def rated(recipe, settings, tmp_path_factory):
    """The folder of an undisturbed run of another objective than pre-training."""
    from tests.training.rating import Rating
    from training.loop.trainer import train_objective

    folder = tmp_path_factory.mktemp("rated")
    train_objective(Rating(recipe.tokenizer), folder, settings())
    return folder


@pytest.fixture(scope="session")
def assert_same_rating(rated):
    from training.outputs.records import read_metrics, read_summary

    def figures(run):
        use = read_summary(run).sources["digits"]
        steps = [(m.tokens, m.loss, m.gradient_norm, m.extras["accuracy"]) for m in read_metrics(run)]
        return [*steps, (use.drawn_tokens, use.validation_loss, 0, use.validation_extras["accuracy"])]

    return lambda folder, tolerance=0.0: np.testing.assert_allclose(figures(folder), figures(rated), rtol=tolerance)

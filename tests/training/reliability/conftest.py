import numpy as np
import pytest

from benchmarks.made_up_corpus import write_tokenizer
from mixes.documents import Part
from mixes.recipe import Recipe, Source, build_stage
from mixes.token_files import write_token_file
from tests.fodder_core.storage.conftest import s3, s3_front  # noqa: F401
from tests.training.tuning.conftest import base, tuning, write_rows  # noqa: F401


@pytest.fixture(scope="session")
def spiky(tmp_path_factory):
    """70 steps of counting, which is soon learnt. Half way through comes one sequence of noise."""
    folder = tmp_path_factory.mktemp("spiky")

    def source(name, documents):
        file = write_token_file(str(folder / name), documents, 101)
        return Source(files=[Part(file=file, ranges=[(0, file.documents)], tokens=file.tokens)])

    sources = {
        "counting": source("counting", [np.arange(1, 33) % 32] * 8),
        "noise": source("noise", [np.append(np.random.default_rng(0).integers(32, 101, 31), 0)]),
    }
    stage = build_stage(sources, {"counting": 209 / 210, "noise": 1 / 210}, 210 * 32, 32)
    return Recipe(tokenizer=write_tokenizer(folder / "tokenizer", 101), sources=sources, stages=[stage])

import pytest

from mixes.tokenizer_training import train_tokenizer
from pipelines.runners import Execution
from pipelines.tokenize import TokenizeSettings, tokenize
from tests.pipelines.tokenize.corpora import sentence


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return train_tokenizer(map(sentence, range(50)), 320).save(str(tmp_path_factory.mktemp("tokenizer"))).path


@pytest.fixture
def run(tokenizer, tmp_path):
    def run(*inputs, output="out", workers=1, replace=False, **settings):
        settings = TokenizeSettings(**{"tokenizer": tokenizer} | settings)
        return tokenize(inputs, tmp_path / output, settings, Execution(workers=workers), replace=replace)

    return run

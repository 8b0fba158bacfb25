import shutil

import pytest
import torch
import transformers

from tests.training.ranks.group import Ranks
from tests.training.tuning.conftest import base, ranked, ranked_rows, runs, tuning, write_rows  # noqa: F401


@pytest.fixture(scope="session")
def ranks():
    """`ranks(4).run(job, ...)`. Tests share these groups, so one that patches or harms a rank makes its own `Ranks`."""
    groups = {}

    def group(count):
        if count not in groups or not groups[count].alive:
            groups[count] = Ranks(count)
        return groups[count]

    yield group
    for each in groups.values():
        each.close()


@pytest.fixture(scope="session")
def tied_base(base, tmp_path_factory):  # noqa: F811
    folder = shutil.copytree(base, tmp_path_factory.mktemp("tied") / "base")
    config = transformers.AutoConfig.from_pretrained(base, tie_word_embeddings=True)
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder

import pytest

from fodder_core.errors import FodderError
from training.parallelism.layout import deal_layers, stage_layers
from training.settings import HardwareSettings


def test_the_papers_first_stage_has_only_the_embeddings_and_its_last_only_the_loss():
    stages = stage_layers(HardwareSettings(pipeline_parallel=16), 126)
    assert [len(stage) for stage in stages] == [0, *[1] * 126, 0]
    assert [len(stage) for stage in deal_layers(126, 16)] == [7, *[8] * 14, 7]


def test_every_layer_is_dealt_once_and_evenly():
    for layers in range(1, 40):
        for count in range(1, layers + 3):
            stages = deal_layers(layers, count)
            assert [layer for stage in stages for layer in stage] == list(range(layers))
            loads = [len(stage) + (at == 0) + (at == count - 1) for at, stage in enumerate(stages)]
            assert len(loads) == count
            assert max(loads) - min(loads) <= 1


def test_more_stages_than_the_model_fills_are_refused():
    with pytest.raises(FodderError, match="makes 6 stages, and a model of 2 layers fills at most 4"):
        stage_layers(HardwareSettings(pipeline_parallel=2, pipeline_stages=3), 2)


def test_the_mesh_has_tensor_ranks_innermost_and_data_ranks_outermost():
    hardware = HardwareSettings(tensor_parallel=8, context_parallel=4, pipeline_parallel=16, replicas=2)
    assert hardware.degrees(3072) == (2, 3, 16, 4, 8)

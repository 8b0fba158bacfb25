"""Which layers each stage of a pipeline holds (section 3.3.2 of the paper). Needs no torch."""

from itertools import accumulate, pairwise

from fodder_core.errors import FodderError
from training.settings import HardwareSettings

# The paper's 405B has this many: 16 ranks with 8 stages each hold its 126 layers, the embeddings and the loss.
_MOST_STAGES = 8


def deal_layers(layers: int, stages: int) -> list[range]:
    """The layers of each stage, in order.

    The embeddings and the loss count as a layer each, so the first and last stages have one fewer, or none at all.
    """
    share, spare = divmod(layers + 2, stages)
    counts = [share] * stages
    # Late stages hold the activations of fewer micro-batches, so they take what is left over.
    for stage in [*range(stages - 2, 0, -1), stages - 1][:spare]:
        counts[stage] += 1
    counts[0] -= 1
    counts[-1] -= 1
    return [range(start, stop) for start, stop in pairwise([0, *accumulate(counts)])]


def stage_layers(hardware: HardwareSettings, layers: int) -> list[range]:
    """The layers of each stage under these settings. Stage s lies on pipeline rank s % `pipeline_parallel`."""
    ranks = hardware.pipeline_parallel
    if ranks == 1:
        return [range(layers)]
    each = hardware.pipeline_stages or max(1, min(_MOST_STAGES, (layers + 2) // ranks))
    if ranks * each > layers + 2:
        raise FodderError(
            f"hardware.pipeline_parallel={ranks} with hardware.pipeline_stages={each} makes {ranks * each} stages, "
            f"and a model of {layers} layers fills at most {layers + 2}. Lower these settings."
        )
    return deal_layers(layers, ranks * each)


def rank_layers(hardware: HardwareSettings, layers: int) -> list[list[int]]:
    """For each pipeline rank, the count of layers in each of its stages."""
    counts, ranks = [len(stage) for stage in stage_layers(hardware, layers)], hardware.pipeline_parallel
    return [counts[rank::ranks] for rank in range(ranks)]

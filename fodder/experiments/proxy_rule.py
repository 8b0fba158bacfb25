"""How proxies are trained where the user doesn't say. `benchmarks/experiment_rates.py` tests it."""

from training.loop.schedule import papers_rate
from training.objectives.pretraining.phases import default_batch_tokens
from training.settings import TrainSettings

_OPTIMIZER = {"decay": "linear", "final_rate_share": 0.0, "averaged_share": 0.1}
_WANTED_STEPS, _SMALLEST_BATCH = 1000, 512


def proxy_rate(width: int) -> float:
    """The best rates of the sweep fall with the root of the width. From about 128 on, the paper's line is lower."""
    return float(f"{min(0.11 / width**0.5, papers_rate(width)):.3g}")


def with_proxy_defaults(given: TrainSettings, tokens: int, width: int) -> TrainSettings:
    """The rate falls to zero and the last weights are averaged, so that the last batches leave no mark."""
    unset = {key: value for key, value in _OPTIMIZER.items() if key not in given.optimizer.model_fields_set}
    rate = given.optimizer.learning_rate or proxy_rate(width)
    batch = given.batch.tokens or min(default_batch_tokens(tokens), max(_SMALLEST_BATCH, tokens // _WANTED_STEPS))
    return given.model_copy(
        update={
            "optimizer": given.optimizer.model_copy(update=unset | {"learning_rate": rate}),
            "batch": given.batch.model_copy(update={"tokens": batch}),
        }
    )

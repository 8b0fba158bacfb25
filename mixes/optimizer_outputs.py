"""The optimizer on a corpus, which gives a recipe, and without one, which gives weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from fodder_core.errors import FodderError
from fodder_core.tables import Table
from mixes.baselines import LLAMA3_SHARES, llama3_weights, natural_weights, unimax_weights
from mixes.inventory import Inventory, load_inventory
from mixes.laws.mixing import MixLaw
from mixes.optimizer import Optimum, Prediction, optimize_mix
from mixes.optimizer_request import MixRequest, find_sources, read_sizes
from mixes.planning import baseline_weights, recipe_from_weights, unique_tokens
from mixes.recipe import Recipe, Source

_SLACK = 1e-4


def optimize_recipe(law: MixLaw, request: MixRequest, folders: Sequence[str]) -> tuple[Optimum, Recipe]:
    assert request.tokens, "a recipe needs a budget"
    inventory = load_inventory(*folders)
    sources = find_sources(inventory, law.sources, request.sources)
    optimum = optimize_sources(law, request, inventory, sources)
    return optimum, recipe_from_weights(
        inventory.tokenizer, sources, optimum.weights, request.tokens, request.sequence_length, optimum.notes()
    )


def optimize_sources(law: MixLaw, request: MixRequest, inventory: Inventory, sources: Mapping[str, Source]) -> Optimum:
    """The cap on epochs holds for each document. Where overlapping sources break it together, they shrink alike."""
    assert request.tokens, "epochs need a budget"
    sizes = unique_tokens(sources)
    baselines = baseline_weights(inventory, sources, request.tokens, request.max_epochs)
    masks = {name: inventory.mask(source.selection) & (inventory.counts() > 0) for name, source in sources.items()}

    def excesses(mix: Prediction) -> dict[str, float]:
        """By what factor each source's most repeated documents are over the cap, if they are."""
        seen = np.sum([epochs * masks[name] for name, epochs in (mix.epochs or {}).items()], axis=0)
        factors = {name: float(seen[masks[name]].max()) / request.max_epochs for name in mix.weights}
        return {name: factor for name, factor in factors.items() if factor > 1 + _SLACK}

    optimum = optimize_mix(law, request, sizes, baselines)
    judged = {name: other.allowed and not excesses(other) for name, other in optimum.baselines.items()}
    while over := excesses(optimum):
        caps = {name: optimum.weights[name] / factor for name, factor in over.items()}
        request = request.model_copy(update={"max_weights": request.max_weights | caps})
        try:
            optimum = optimize_mix(law, request, sizes, baselines)
        except FodderError as error:
            raise FodderError(
                f"The sources {', '.join(over)} share documents, which would be seen more than "
                f"{request.max_epochs:g} times. Lower the budget, keep the sources apart, or raise --max-epochs."
            ) from error
    others = {name: other.model_copy(update={"allowed": judged[name]}) for name, other in optimum.baselines.items()}
    return optimum.model_copy(update={"baselines": others})


def optimize_weights(law: MixLaw, request: MixRequest, size_table: Table | None) -> Optimum:
    """The baselines are those that can be known from the sources' names, and from their sizes if given."""
    sizes = read_sizes(size_table, law.sources) if size_table else None
    if sizes and request.tokens:
        baselines = {
            "natural": natural_weights(sizes),
            "unimax": unimax_weights(sizes, request.tokens, request.max_epochs),
        }
    else:
        baselines = {"uniform": dict.fromkeys(law.sources, 1 / len(law.sources))}
    if set(law.sources) <= LLAMA3_SHARES.keys():
        baselines["llama3"] = llama3_weights({name: {name: 1} for name in law.sources})
    return optimize_mix(law, request, sizes, baselines)

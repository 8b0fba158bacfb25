"""The selections that late stages favour: the newest crawl, and the best code and math."""

import math
from typing import Any

import numpy as np

from fodder_core.errors import FodderError
from mixes.baselines import LLAMA3_SHARES, normalised
from mixes.inventory import Inventory
from mixes.plan import StagePlan, Upsample
from mixes.selection import Cell, Selection

# "Best" reaches down the scores until it has this much of a domain, so that a thin top isn't repeated.
_BEST_PART = 0.25


def upsamples_of(stage: StagePlan, inventory: Inventory, in_mix: np.ndarray, notes: list[str]) -> dict[str, Upsample]:
    """All that a stage favours. `in_mix` marks the cells of its mix, which `recent` and `best` stay among."""
    tokens = {cell: count for cell, count in zip(inventory.cells, inventory.counts() * in_mix, strict=True) if count}
    bounds = _bounds(inventory, list(tokens))
    bounds |= _quantile_bounds(inventory, in_mix, Selection.model_validate(bounds))
    chosen = _best(inventory, tokens, stage.best_share, bounds, notes) if stage.best_share else {}
    if stage.recent:
        years = {cell.year for cell in tokens}
        if len(years) < 2:
            raise FodderError(
                "No data is more recent than the rest: the mix has one crawl year, or none that is known."
            )
        newest = max(year for year in years if year is not None)
        chosen["recent"] = Upsample.model_validate(bounds | {"min_year": newest, "share": stage.recent})
    return chosen | stage.upsample


def _best(
    inventory: Inventory, tokens: dict[Cell, int], share: float, bounds: dict[str, Any], notes: list[str]
) -> dict[str, Upsample]:
    domains = {cell.domain for cell in tokens}
    present: dict[str, float] = {domain: LLAMA3_SHARES[domain] for domain in ("reasoning", "code") if domain in domains}
    if not present:
        notes.append("The mix has neither code nor reasoning, so there is no best code and math to upsample.")
    # Tokens of format 1 have only bands.
    has_steps = all(cell.score is not None or cell.quality is None for cell in inventory.cells)
    levels: list[Any] = [
        _round_down(quantile) if has_steps else cell.quality
        for cell, quantile in zip(inventory.cells, inventory.quantiles.tolist(), strict=True)
    ]
    level_of, chosen = dict(zip(inventory.cells, levels, strict=True)), {}
    for domain, part in normalised(present).items():
        level = _best_level([(level_of[cell], count) for cell, count in tokens.items() if cell.domain == domain])
        if level is None:
            notes.append(f"Too little of {domain} has a quality score, so all of it counts as its best.")
        lowest = "min_quantile" if has_steps else "min_quality"
        conditions = bounds | {"domain": [domain], lowest: level, "share": share * part}
        chosen[f"best-{domain}"] = Upsample.model_validate(conditions)
    return chosen


def _best_level(tokens: list[tuple[float | None, int]]) -> float | None:
    """The highest quantile or band that has enough of the tokens at or above it."""
    missing = _BEST_PART * sum(count for _, count in tokens)
    for level, count in sorted(((level, count) for level, count in tokens if level is not None), reverse=True):
        if (missing := missing - count) <= 0:
            return level
    return None


def _round_down(quantile: float) -> float | None:
    return None if math.isnan(quantile) else math.floor(quantile * 1000 - 1e-9 * bool(quantile)) / 1000


def _quantile_bounds(inventory: Inventory, in_mix: np.ndarray, bounds: Selection) -> dict[str, float | None]:
    """The quantiles that the mix lies between, where its other bounds would let in more."""
    is_held = inventory.counts() > 0
    ours, others = (inventory.quantiles[is_held & cells] for cells in (in_mix, inventory.mask(bounds) & ~in_mix))
    if np.isnan(ours).any() or np.isnan(others).any():
        return {}
    found: dict[str, float | None] = {}
    if (others < ours.min()).any():
        found["min_quantile"] = _round_down(ours.min())
    if (others > ours.max()).any():
        found["max_quantile"] = math.floor(ours.max() * 1000 + 1) / 1000
    return found


def _bounds(inventory: Inventory, cells: list[Cell]) -> dict[str, Any]:
    """The conditions that keep out every name, band and year that these cells lack altogether."""
    bounds: dict[str, Any] = {}
    for by in ("dataset", "domain", "language", "topic", "quality", "year"):
        values = {getattr(cell, by) for cell in cells}
        if values == {value for value, tokens in inventory.totals(by).items() if tokens}:
            continue
        if by not in ("quality", "year"):
            bounds[by] = sorted(value or "unknown" for value in values)
        elif None not in values:
            bounds |= {f"min_{by}": min(values), f"max_{by}": max(values)}
    return bounds

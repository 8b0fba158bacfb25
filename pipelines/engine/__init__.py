"""Runs any list of stages on Beam, and knows none of them. docs/architecture.md has the picture."""

from pipelines.engine.stage import KEY, Asset, Batch, CorpusStage, Limit, RowStage, Stage

__all__ = ["KEY", "Asset", "Batch", "CorpusStage", "Limit", "RowStage", "Stage"]

"""`fodder select` as a function."""

from pipelines.select.run import select

__all__ = ["select"]

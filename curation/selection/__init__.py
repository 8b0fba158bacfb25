"""Choosing among finished documents, by a condition on their columns and by rank."""

from curation.selection.settings import SelectSettings

__all__ = ["SelectSettings"]

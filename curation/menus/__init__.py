"""Removing menus and footers from text that was taken from web pages whole, as in WET files."""

from curation.menus.entry import MenuFree, model_hash, remove_menus

__all__ = ["MenuFree", "model_hash", "remove_menus"]

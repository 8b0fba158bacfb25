"""How the extractor's model is made. Run `python -m tools.extractor`."""

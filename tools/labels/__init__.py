"""The model-labelled web pages that the junk and quality classifiers learn from. README.md has the method."""

"""The scripts that train the models in `classifiers/weights`. Run `python -m tools.classifiers --help`."""

"""The devices of a run, and how a model and a batch are split among them."""

"""The one training loop, which trains any objective."""

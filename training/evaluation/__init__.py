"""Measuring a trained model: held-out text, benchmarks and long contexts."""

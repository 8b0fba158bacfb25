"""Hugging Face's Llama format, which a run exports and can start from."""

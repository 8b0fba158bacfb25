"""What happens to a recording (Llama 3, 8.1.1)."""

"""What happens to a video clip (Llama 3, 7.1.2)."""

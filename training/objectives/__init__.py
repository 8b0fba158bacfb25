"""What a model is trained to do. Each objective gives the loop its batches and a loss."""

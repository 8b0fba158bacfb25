"""What a run's folder holds: its summary, its metrics and its checkpoints."""

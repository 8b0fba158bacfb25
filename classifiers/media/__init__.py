"""Models that look at or listen to media."""

"""Predicting the next token of a recipe's documents (section 3.4 of the paper)."""

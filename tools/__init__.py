"""Scripts that build the shipped models. They are not in the wheel."""

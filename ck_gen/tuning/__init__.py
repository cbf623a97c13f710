"""Choose instances for shapes: the ranking, and tuned tables."""

DEFAULT_TOP = 5
DEFAULT_MAX_SPLIT_K = 1
"""A split rounds each part to the output's type, and adds them in an order that varies."""

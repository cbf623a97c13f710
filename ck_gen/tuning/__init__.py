"""Choose instances for shapes: the ranking, and tuned tables."""

DEFAULT_TOP = 5

"""Problem sizes, and the instances that are worth building for them."""

DEFAULT_TOP = 5
DEFAULT_MAX_SPLIT_K = 16

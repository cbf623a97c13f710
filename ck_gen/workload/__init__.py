"""Problem sizes, and the instances that are worth building for them."""

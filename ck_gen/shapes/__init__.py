"""Read shapes from tables, logs and models."""

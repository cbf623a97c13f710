"""The slow checks behind make targets. Each module names its target."""

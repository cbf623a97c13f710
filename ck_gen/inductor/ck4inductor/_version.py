__version__ = "0"  # each wheel has its own

"""GPU profiles, with CK's kernels named by their instances."""

"""Facts about CK: a tree and its build, its names, the download, and GPUs."""

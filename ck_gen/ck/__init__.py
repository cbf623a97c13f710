"""Facts about CK: a tree and its build, its names, the download, and GPUs."""

# Apart from the table of GPUs, so that `--help` can name it without loading that.
DEFAULT_ARCH = "gfx942"

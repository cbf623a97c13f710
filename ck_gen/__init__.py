"""Read Composable Kernel instances, choose among them, and emit them. See docs/python.md."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the names. Each is imported on first use, so that commands start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

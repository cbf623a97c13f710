"""Tell Inductor where this package is, as later versions of PyTorch do themselves."""

import os
import sys


def set_ck_dir() -> None:
    """PyTorch 2.9 uses CK only if its setting names the very folder that it has just imported."""
    config = sys.modules.get("torch._inductor.config")
    if config and not config.rocm.ck_dir:
        config.rocm.ck_dir = os.path.dirname(__file__)

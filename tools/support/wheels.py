"""Our wheel and CK's own package as importable folders, and the problems to ask both about."""

import json
import os
import shutil
import sys

from tools.support.paths import ROOT
from tools.support.toolchain import run

SQUARE, ODD_N, ODD = (4096, 4096, 4096), (1024, 50257, 768), (1000, 1001, 1003)
ORDERS = ("rr", "rc", "cr", "cc")
HALVES = ("f16", "bf16")


def _cases():
    for dtype in (*HALVES, "f32"):
        for order in ORDERS:
            yield {"kind": "mm", "dtype": dtype, "order": order, "size": SQUARE}
        yield {"kind": "addmm", "dtype": dtype, "order": "rc", "size": SQUARE}
        for order in ("nchw", "nhwc"):
            yield {"kind": "conv", "dtype": dtype, "order": order}
    for dtype in HALVES:
        for order in ("rr", "rc"):
            yield {"kind": "bmm", "dtype": dtype, "order": order, "size": SQUARE}
        for kind in ("tensorwise", "rowwise"):
            yield {"kind": kind, "dtype": "f8", "order": "rc", "size": SQUARE, "out": dtype}
        for kind in ("mm", "bmm"):
            for order in ORDERS:
                for size in (ODD_N, ODD):
                    yield {"kind": kind, "dtype": dtype, "order": order, "size": size}


def _label(case):
    size = "x".join(map(str, case.get("size", ())))
    return " ".join(
        filter(None, [case["kind"], case["dtype"], case.get("out"), case["order"], size])
    )


CASES = {_label(case): case for case in _cases()}


def install(wheel, folder):
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", folder, wheel)
    return folder


def cks_own(pinned, folder):
    package = shutil.copytree(pinned / "python/ck4inductor", folder / "ck4inductor")
    for name in ("include", "library"):
        (package / name).symlink_to(pinned / name)
    return folder


def python_with(site, *arguments, **options):
    env = {**os.environ, "PYTHONPATH": str(site)}
    return run(sys.executable, *arguments, env=env, cwd=ROOT, **options)


def ask_inductor(site, requests):
    return json.loads(python_with(site, "-m", "tools.inductor_driver", input=json.dumps(requests)))


def candidates(site):
    answers = ask_inductor(site, [("candidates", case) for case in CASES.values()])
    return dict(zip(CASES, answers, strict=True))

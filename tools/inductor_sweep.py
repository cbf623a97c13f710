"""`make inductor-sweep`: run a candidate for each of Inductor's cases on the emulator.

The source, the arguments and the compile command are those that `torch.compile` comes to, and the
reference is PyTorch's. Compiling takes about an hour of processor time, and stays in
build/inductor-runs. INDUCTOR_ARCH names another GPU than gfx942.
"""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np

import ck_gen
from ck_gen.io.digests import digest, digest_of
from tools.support import inductor_cases, wheels
from tools.support.paths import ROOT
from tools.support.toolchain import INDUCTOR_ARCH, emulated, run

LIBRARIES = ROOT / "build/inductor-runs"
CALLER = ROOT / "tools/support/inductor_call.py"


def run_cases(site, labels, scratch, libraries=LIBRARIES, cases=inductor_cases.CASES):
    """Each case's label, its candidate's provenance and library, and how it ended."""
    folders = [Path(tempfile.mkdtemp(dir=scratch)) for _ in labels]
    requests = [
        ("prepare", cases[label], str(folder))
        for label, folder in zip(labels, folders, strict=True)
    ]
    calls = wheels.ask_inductor(site, requests)
    headers = sorted((site / "ck4inductor/include").rglob("*.h*"))
    headers_digest = digest_of([digest(file.read_bytes()) for file in headers])

    def compilation(call):
        return call["source"], call["command"].replace(str(site), "")

    def compiled(call):
        folder = libraries / digest_of([*compilation(call), headers_digest])
        if not (folder / "k.so").exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "k.cpp").write_text(call["source"])
            run("sh", "-c", call["command"], cwd=folder)
        return folder / "k.so"

    with ThreadPoolExecutor(2) as threads:
        distinct = {compilation(call): call for call in calls if call}
        print(f"{len(distinct)} sources for {len(labels)} cases", flush=True)
        building = {key: threads.submit(compiled, call) for key, call in distinct.items()}
        for label, call, folder in zip(labels, calls, folders, strict=True):
            if call is None:
                yield label, None, None, "no candidate"
            else:
                library = building[compilation(call)].result()
                yield label, call["provenance"], library, outcome(call, library, folder)


def outcome(call, library, folder):
    expected = np.load(folder / "expected.npy")
    dtype = np.dtype(call["output"]["dtype"])
    (folder / "call.json").write_text(
        json.dumps({**call, "output_bytes": expected.size * dtype.itemsize})
    )
    ending = emulated([sys.executable, CALLER, library, folder], folder, INDUCTOR_ARCH)
    if cause := ending.emulation.fault or ending.emulation.unknown:
        return cause
    if ending.process.status:
        return "declined" if ending.process.status == 3 else ending.process.error
    strides = [stride * dtype.itemsize for stride in call["output"]["stride"]]
    found = np.ndarray(expected.shape, dtype, (folder / "output").read_bytes(), strides=strides)
    # The inputs are small integers, so only rounding to the output's type is allowed for.
    tolerance = 2 * float(ml_dtypes.finfo(dtype).eps)
    wrong = ~np.isclose(found.astype(float), expected, rtol=tolerance, atol=0)
    return f"{wrong.sum()} of {wrong.size} values are wrong" if wrong.any() else "right"


def is_as_promised(label, result):
    is_served = inductor_cases.is_served(inductor_cases.CASES[label])
    return result in (["right"] if is_served else ["no candidate", "declined"])


def main():
    # Odd sizes have the fewest candidates. If they choose first, other cases can share theirs.
    labels = sys.argv[1:] or sorted(inductor_cases.CASES, key=_turn)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = ck_gen.build_inductor_wheel(scratch, arch=INDUCTOR_ARCH)
        site = wheels.install(wheel, Path(scratch, "site"))
        good = 0
        for label, provenance, _, result in run_cases(site, labels, scratch):
            good += is_as_promised(label, result)
            remark = "" if is_as_promised(label, result) else "  NOT AS PROMISED"
            print(f"{label}: {result}; {provenance}{remark}", flush=True)
    print(f"{good} of {len(labels)} cases end as promised")
    return good != len(labels)


def _turn(label):
    """The common layout and the unusual cases come before all, to get ops with wide vectors."""
    problem = wheels.CASES.get(label)
    if problem is None or problem["order"] in ("nchw", "nhwc"):
        return 0
    if problem["size"] == wheels.SQUARE:
        return 0 if problem["order"] == "rc" else 3
    return 1 if problem["size"] == wheels.ODD else 2


if __name__ == "__main__":
    sys.exit(main())

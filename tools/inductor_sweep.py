"""`make inductor-sweep`: compile what Inductor renders, for each case, derivation rule, pipeline
and scheduler. It takes about an hour of processor time."""

import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ck_gen
from tools.support import wheels


def traits(label, op):
    """What compiling one candidate shows to work."""
    case = wheels.CASES[label]
    is_odd = case.get("size") in (wheels.ODD, wheels.ODD_N)
    rules = op["provenance"][2]
    return {
        (case["kind"], case["dtype"], case["size"]) if is_odd else label,
        *([(case["order"], case["size"])] if is_odd else []),
        (op["block_gemm_pipeline_version"], op["block_gemm_pipeline_scheduler"]),
        *(rules.split("+") if rules else []),
    }


def cover(candidates):
    """Few candidates that have every trait among them, with small tiles, which compile sooner."""
    options = [
        (label, index, traits(label, op), op["m_per_block"] * op["n_per_block"])
        for label, ops in candidates.items()
        for index, op in enumerate(ops)
    ]
    random.Random(0).shuffle(options)
    missing = set().union(*(option[2] for option in options))
    while missing:
        label, index, shown, _ = max(options, key=lambda o: (len(o[2] & missing), -o[3]))
        missing -= shown
        yield label, index


def compile_all(site, chosen, scratch):
    """For each (case, index of a candidate), its matrix instructions or the compiler's error."""
    folders = [Path(scratch, str(number)) for number in range(len(chosen))]
    for folder in folders:
        folder.mkdir()
    requests = [
        ("source", wheels.CASES[label], index, str(folder / "k.cpp"))
        for (label, index), folder in zip(chosen, folders, strict=True)
    ]

    def compile_one(command, folder):
        try:
            return wheels.compiled_matrix_instructions(command, folder)
        except AssertionError as error:
            return str(error)

    with ThreadPoolExecutor(2) as threads:
        yield from threads.map(compile_one, wheels.ask_inductor(site, requests), folders)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        site = wheels.install(ck_gen.build_inductor_wheel(scratch), Path(scratch, "site"))
        candidates = wheels.candidates(site)
        chosen = list(cover(candidates))
        print(f"compiling {len(chosen)} sources", flush=True)
        good = 0
        for (label, index), result in zip(chosen, compile_all(site, chosen, scratch), strict=True):
            good += isinstance(result, int) and result > 0
            print(label, candidates[label][index]["provenance"], result, flush=True)
    print(f"{good} of {len(chosen)} compile and hold matrix instructions")
    return good != len(chosen)


if __name__ == "__main__":
    sys.exit(main())

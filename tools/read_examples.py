"""`make examples`: read each of CK's classic example programs that names a GEMM or convolution.

It takes most of an hour of processor time, and resumes from the cache.
"""

import re
import sys

import ck_gen

_INT4 = "CK_EXPERIMENTAL_BIT_INT_EXTENSION_INT4"  # CK builds its int4 programs only with this
_OPERATION = re.compile(r"\bDevice\w*(Gemm|GEMM|Conv|Contraction)\w*\s*(//.*\s*)*<")


def with_own_headers(file, seen):
    seen.add(file)
    text = file.read_text(errors="replace")
    headers = (file.parent / name for name in re.findall(r'#include "(.*?)"', text))
    return text + "".join(
        with_own_headers(h, seen) for h in headers if h.is_file() and h not in seen
    )


def outcome(file):
    defines = [_INT4] if "int4" in file.name else []
    try:
        return "" if ck_gen.load(file, defines=defines) else "no instance"
    except ck_gen.CkGenError as error:
        return str(error)


def main():
    folder = ck_gen.fetch() / "example"
    classic = (file for file in sorted(folder.rglob("*.cpp")) if "ck_tile" not in file.parts)
    programs = [file for file in classic if _OPERATION.search(with_own_headers(file, set()))]
    read = 0
    for file in programs:
        if cause := outcome(file):
            print(f"{file.relative_to(folder)}: {cause}", flush=True)
        read += not cause
    print(f"{read} of {len(programs)} programs read")
    return read < 0.98 * len(programs)


if __name__ == "__main__":
    sys.exit(main())

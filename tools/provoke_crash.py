"""`make no-crash`: read a tree from a cold cache, again and again, with threads' stacks unmapped.

A pointer into the stack of a finished thread then crashes libclang at once, and not only rarely.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from tools.support.paths import MINI


def cold_read(_):
    with tempfile.TemporaryDirectory() as cache:
        setting = {"GLIBC_TUNABLES": "glibc.pthread.stack_cache_size=0", "XDG_CACHE_HOME": cache}
        command = [sys.executable, "-m", "ck_gen", "list", "--ck", MINI, "--folder=gemm_universal"]
        done = subprocess.run(command, env=os.environ | setting, capture_output=True, text=True)
    return done.stderr if done.returncode or "7 instances" not in done.stderr else ""


def cold_reads(count):
    """The messages of those that failed."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return list(filter(None, threads.map(cold_read, range(count))))


if __name__ == "__main__":
    failures = cold_reads(count := int(sys.argv[1]))
    print(*failures[:3], f"{len(failures)} of {count} cold reads failed", sep="\n")
    sys.exit(bool(failures))

"""The options with which CK's instances are compiled."""

from collections.abc import Iterable

from ck_gen.ck.gpus import Gpu


def base_flags(gpu: Gpu) -> list[str]:
    return ["-x", "hip", "-std=c++20", "-O3", f"--offload-arch={gpu.name}"]


def llvm_flags(options: Iterable[str]) -> list[str]:
    return [word for option in options for word in ("-mllvm", option)]

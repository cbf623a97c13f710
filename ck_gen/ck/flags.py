"""The options with which CK's instances are compiled."""

from collections.abc import Iterable

from ck_gen.ck.gpus import Gpu


def base_flags(gpu: Gpu) -> list[str]:
    return ["-x", "hip", "-std=c++20", "-O3", *target_flags(gpu)]


def target_flags(gpu: Gpu) -> list[str]:
    # Earlier code objects can't name a generic target, and clang 19 writes those by default.
    version = ["-mcode-object-version=6"] if gpu.is_generic else []
    return [f"--offload-arch={gpu.name}", *version]


def llvm_flags(options: Iterable[str]) -> list[str]:
    return [word for option in options for word in ("-mllvm", option)]

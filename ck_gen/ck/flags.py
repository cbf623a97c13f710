"""The options with which CK's instances are compiled."""

from collections.abc import Iterable

from ck_gen.ck.gpus import Gpu


def base_flags(*gpus: Gpu) -> list[str]:
    return ["-x", "hip", "-std=c++20", "-O3", *target_flags(*gpus)]


def target_flags(*gpus: Gpu) -> list[str]:
    # Earlier code objects can't name a generic target, and clang 19 writes those by default.
    version = ["-mcode-object-version=6"] if any(gpu.is_generic for gpu in gpus) else []
    return [*(f"--offload-arch={gpu.name}" for gpu in gpus), *version]


def optional_flags(clang: Iterable[str], llvm: Iterable[str]) -> list[tuple[str, ...]]:
    """The words of each option. As in CK's build, a compiler gets only those that it knows."""
    return [*((option,) for option in clang), *(("-mllvm", option) for option in llvm)]

"""One instance as a standalone program, for a bug report."""

import re
from collections.abc import Mapping

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.flags import base_flags, llvm_flags
from ck_gen.emit import cpp
from ck_gen.emit.library import ready_to_emit
from ck_gen.emit.render import render
from ck_gen.errors import CkGenError, UsageError, suggest
from ck_gen.families import Kernel
from ck_gen.families.shared.xdl import BatchedGemm, GroupedConvFwd
from ck_gen.io.paths import StrPath
from ck_gen.spelling import spell


def reproducer(
    catalog: Catalog,
    id: str,
    size: str | Mapping[str, int] = "",
    *,
    ck: StrPath | None = None,
    file_name: str = "repro.cpp",
) -> str:
    """C++ that runs one problem against CK's CPU reference and times it."""
    chosen, tree = ready_to_emit(catalog.select(ids=id), ck)
    (entry,) = chosen
    kernel = entry.typed
    if kernel is None:
        raise CkGenError(f"{entry.id} has no family, so ck-gen doesn't know how to call it")
    for field in kernel.parameter_names():
        value = getattr(kernel, field)
        is_several = field.endswith("_dtype") and isinstance(value, tuple)
        if is_several or value == "i4" or (value and field.startswith(("d_", "permute_"))):
            raise CkGenError(f"cannot yet make inputs for an instance with {field} = {value}")
    parameters, values = kernel.parameter_names(), entry.values
    return render(
        f"repro/{'conv' if isinstance(kernel, GroupedConvFwd) else 'gemm'}.cpp",
        instance=cpp.cpp_instance(entry),
        headers=cpp.headers([entry]),
        config=cpp.config_header([chosen.gpu]).replace("#pragma once\n", "").partition("\n")[2],
        flags=[*base_flags(chosen.gpu), *chosen.context.options],
        llvm_flags=llvm_flags([*tree.llvm_options(), *entry.llvm_options]),
        file_name=file_name,
        program="repro.out" if file_name == "repro" else "repro",
        field={field: spell(values[name]) for field, name in parameters.items() if name in values},
        is_batched=isinstance(kernel, BatchedGemm),
        size=_sizes(kernel, size),
    )


def _sizes(kernel: Kernel, given: str | Mapping[str, int]) -> dict[str, int]:
    """The given sizes, and for the others such that the instance takes without padding."""
    if isinstance(kernel, GroupedConvFwd):
        width = 1 if kernel.specialization.startswith("Filter1x1") else 3
        sizes = {"G": 1, "N": 4, "C": 4 * kernel.k_per_block, "K": kernel.n_per_block, "image": 8}
        sizes |= {"filter": width, "stride": 1, "pad": width // 2}
    else:
        sizes = {
            "M": 2 * kernel.m_per_block,
            "N": 2 * kernel.n_per_block,
            "K": 16 * kernel.k_per_block,
        }
        sizes |= {"B": 2} if isinstance(kernel, BatchedGemm) else {}
    for name, number in (_parse(given, list(sizes)) if isinstance(given, str) else given).items():
        if name not in sizes:
            raise UsageError(f"unknown size '{name}'{suggest(name, sizes)}")
        if not (name != "pad") <= number < 2**31:
            raise UsageError(f"the size {name} can't be {number}")
        sizes[name] = number
    if "image" in sizes and sizes["image"] + 2 * sizes["pad"] < sizes["filter"]:
        raise UsageError("the filter is larger than the padded image")
    return sizes


def _parse(text: str, names: list[str]) -> dict[str, int]:
    if "M" in names and re.fullmatch(r"\d+([x,]\d+){2,3}", text):
        return dict(zip("MNKB", map(int, re.split("[x,]", text)), strict=False))
    if not re.fullmatch(r"(\w+=\d+(,|$))*", text):
        raise UsageError(f"write a size as {','.join(f'{name}=...' for name in names)}")
    return {name: int(number) for name, number in re.findall(r"(\w+)=(\d+)", text)}

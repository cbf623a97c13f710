"""Find the instances that a kernel's name fits.

The name holds the arguments of CK's grid-level template, not those of the instance. They are bound
to that template's parameters by name, as the CK tree declares them.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from ck_gen.catalog.catalog import Catalog, Entry
from ck_gen.catalog.columns import column, parameters_by_field
from ck_gen.ck.names import brief
from ck_gen.families import Kernel
from ck_gen.families.shared.xdl import BatchedGemm, GroupedConvFwd, UniversalGemm
from ck_gen.model import Value
from ck_gen.spelling import printed_arguments
from ck_gen.trace.demangle import demangled

_KERNEL = re.compile(r"\bkernel_(\w+?)(?:_2lds)?(?=<ck::Gridwise)")
_INTEGER = re.compile(r"(?:\([\w: ]+\))?(-?\d+)[ul]*")
_TILE = ("m_per_block", "n_per_block", "k_per_block")
# For a bias or scales, Inductor rewrites these in the op that it picked.
_EPILOGUE = ("c_op", "shuffle_dtype")


class _Launcher(NamedTuple):
    family: type[Kernel]
    header: str
    """One that brings in its grid-level template."""
    unrelated: tuple[str, ...] = ()
    """Fields in which the grid's value is not the instance's."""
    rewritten: tuple[str, ...] = ()
    """Fields that the caller may have changed."""


_LAUNCHERS = {
    "gemm_xdl_cshuffle_v3": _Launcher(UniversalGemm, UniversalGemm.header),
    # As Inductor renders a plain GEMM.
    "gemm_xdl_cshuffle_v3_multi_d": _Launcher(UniversalGemm, BatchedGemm.header, (), _EPILOGUE),
    "batched_gemm_xdl_cshuffle_v3_multi_d": _Launcher(BatchedGemm, BatchedGemm.header),
    "grouped_conv_fwd_xdl_cshuffle_v3": _Launcher(
        GroupedConvFwd, GroupedConvFwd.header, ("a_layout", "b_layout", "c_layout")
    ),
}


class Identity(NamedTuple):
    """What a kernel is. Those of one instance, for its cases of K, share one."""

    name: str
    """Demangled; empty if there are instances."""
    instances: tuple[Entry, ...] = ()
    description: str = ""
    """What was added to the instance; or, if none fits, what kind of one it is."""


class Identifier:
    def __init__(self, catalog: Catalog, grids: Callable[[str], Any]) -> None:
        """`grids` gives the grid-level templates that one of CK's headers brings in."""
        self._grids = functools.cache(grids)
        self._by_tile: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
        for entry in catalog:
            tile = (column(entry.instance, field) for field in _TILE)
            self._by_tile[(entry.family, *tile)].append(entry)

    def identify(self, kernel_name: str) -> Identity:
        name = demangled(kernel_name)
        kernel = _KERNEL.search(name)
        launcher = _LAUNCHERS.get(kernel[1]) if kernel else None
        if not (kernel and launcher and (seen := self._fields(name[kernel.end() :], launcher))):
            return Identity(name)
        family = launcher.family.family
        rivals = self._by_tile.get((family, *map(seen.get, _TILE)), [])
        loose = {*launcher.rewritten}
        if seen.get("direct_load") == "1":  # CK narrows the loads that the GPU doesn't have
            loose |= {"a_vector", "b_vector"}
        misfits = {entry.id: _misfits(entry, seen) for entry in rivals}
        if fitting := [entry for entry in rivals if misfits[entry.id] <= loose]:
            least = min(len(misfits[entry.id]) for entry in fitting)
            best = tuple(e for e in fitting if len(misfits[e.id]) == least)
            epilogue = seen.get("c_op") if "c_op" in misfits[best[0].id] else None
            return Identity("", best, f"with {epilogue}" if epilogue else "")
        traits = [seen.get(f, "") for f in ("a_dtype", "pipeline", "scheduler", "padding")]
        return Identity(
            name, (), " ".join([family, "x".join(map(seen.__getitem__, _TILE)), *traits])
        )

    def _fields(self, text: str, launcher: _Launcher) -> dict[str, str]:
        """By field, what the template arguments at the start of `text` say."""
        grid, *others = printed_arguments(_first_brackets(text)) or [""]
        declared = self._grids(launcher.header)
        parameters = declared["templates"].get(grid.partition("<")[0].removeprefix("ck::"), ())
        arguments = printed_arguments(grid)
        if len(arguments) != len(parameters):  # cut off, or from another CK
            return {}
        seen = {"permute_a": "0", "permute_b": "0"}
        for (parameter, enumerators), argument in zip(parameters, arguments, strict=True):
            value = _value(argument, declared["types"])
            if field := _fields_by_parameter().get(_plain(parameter)):
                seen[field] = brief(enumerators.get(str(value), value))
        seen.setdefault("c_vector", seen.get("c_vectors", "").partition("x")[0])
        if launcher.family is GroupedConvFwd:
            seen |= _convolution(next((a for a in others if "TensorDescriptor<" in a), ""))
        # CK works out the instructions per wave along N itself.
        for field in ("n_xdl_per_wave", *launcher.unrelated):
            seen.pop(field, None)
        return seen if seen.keys() >= {*_TILE} else {}


def _misfits(entry: Entry, seen: dict[str, str]) -> set[str]:
    same = {"true": "1", "false": "0", "OddC": "Default"}
    own = {f: brief(getattr(entry.typed, f)) for f in seen if hasattr(entry.typed, f)}
    return {field for field, text in own.items() if same.get(text, text) != seen[field]}


def _first_brackets(text: str) -> str:
    depth = 0
    for bracket in re.finditer("[<>]", text):
        depth += 1 if bracket[0] == "<" else -1
        if depth == 0:
            return text[: bracket.end()]
    return ""


def _plain(parameter: str) -> str:
    """The grid's spelling of a name differs a little from the operation's."""
    return parameter.lower().removesuffix("value").removesuffix("custom")


@functools.cache
def _fields_by_parameter() -> dict[str, str]:
    return {_plain(name): f for f, names in parameters_by_field().items() for name in names}


def _value(text: str, type_names: dict[str, str]) -> Value:
    if text.startswith(("ck::Sequence<", "ck::Tuple<")):
        return tuple(_value(part, type_names) for part in printed_arguments(text))
    if number := _INTEGER.fullmatch(text):
        return int(number[1])
    return {"false": 0, "true": 1}.get(text, type_names.get(text, text))


def _convolution(descriptor: str) -> dict[str, str]:
    """What the transforms from the input to a matrix give away. The layout isn't among it."""
    lengths = re.search(r"Embed<ck::Tuple<(.*?)>", descriptor)
    if not lengths:
        return {}
    if "ck::Pad<" in descriptor:
        specialization = "Default"
    else:
        is_strided = descriptor.count("ck::Embed<") > 1
        specialization = "Filter1x1Pad0" if is_strided else "Filter1x1Stride1Pad0"
    return {"spatial_dims": str(lengths[1].count(",") - 1), "specialization": specialization}

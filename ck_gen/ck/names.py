"""The short names that people use for CK's types, layouts and enumerators."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ck_gen.model import Value

TYPE_TEXT = re.compile(r"[\w:<>,()&*+\- \[\]]+")
"""No quote, brace, semicolon, comment or line break: such text can't become code of its own."""
_BEYOND_A_WORD = re.compile(r"^_|::|[*&(]|\w \w")


class Vocabulary(NamedTuple):
    noun: str
    names: Mapping[str, str]
    """Each short name with its C++ name."""
    synonyms: Mapping[str, str] = {}
    """Other accepted spellings, in lower case, with their short names."""

    def short(self, name: str) -> str | None:
        """The short name for any spelling. Another C++ type that has none stands as it is."""
        if name in self.names:
            return name
        for short, full in self.names.items():
            if name.lower() == short.lower() or f"::{full}".endswith(f"::{name}"):
                return short
        if name.lower() in self.synonyms:
            return self.synonyms[name.lower()]
        is_cpp = name in _BUILTIN_TYPES or (
            TYPE_TEXT.fullmatch(name) and _BEYOND_A_WORD.search(name)
        )
        return name if is_cpp and name not in GPU_DEPENDENT else None

    def full(self, short: str) -> str:
        return self.names.get(short, short)


def _members(scope: str, names: str) -> dict[str, str]:
    return {name: f"{scope}::{name}" for name in names.split()}


_BUILTIN_TYPES = ("void", "char", "short", "long", "bool")
BEFORE_FP8_NAMES = {"ck::f8_fnuz_t": "_BitInt(8)", "ck::bf8_fnuz_t": "unsigned _BitInt(8)"}
"""The types that CK of 2024 has in their place."""
GPU_DEPENDENT = ("f8", "fp8", "bf8", "f8_t", "bf8_t", "ck::f8_t", "ck::bf8_t")

DATA_TYPES = Vocabulary(
    "data type",
    {
        "f16": "ck::half_t",
        "bf16": "ck::bhalf_t",
        "f32": "float",
        "f64": "double",
        "tf32": "ck::tf32_t",
        "f8_fnuz": "ck::f8_fnuz_t",
        "f8_ocp": "ck::f8_ocp_t",
        "bf8_fnuz": "ck::bf8_fnuz_t",
        "bf8_ocp": "ck::bf8_ocp_t",
        "i8": "int8_t",
        "u8": "uint8_t",
        "i32": "int32_t",
        "u32": "uint32_t",
        "i64": "int64_t",
        "i4": "ck::pk_i4_t",
        "f4": "ck::f4x2_pk_t",
        "f6": "ck::f6x16_pk_t",
        "bf6": "ck::bf6x16_pk_t",
        "e8m0": "ck::e8m0_bexp_t",
    },
    {"fp16": "f16", "half": "f16", "float16": "f16", "bfloat16": "bf16", "fp32": "f32"}
    | {"float64": "f64", "uint8": "u8", "fp4": "f4", "fp6": "f6"}
    | {"float32": "f32", "int8": "i8", "int32": "i32", "int": "i32", "int4": "i4"}
    | {"_bitint(8)": "f8_fnuz", "unsigned _bitint(8)": "bf8_fnuz"},
)
# How PyTorch's GEMMs appear in BLAS, which is column-major and so gets B first.
_BLAS_LAYOUTS = {"NN": "rrr", "NT": "crr", "TN": "rcr", "TT": "ccr"}


def conv_layout(spatial_dims: int, *, channels_last: bool) -> str:
    """The layouts of the input, the weights and the output, as PyTorch and MIOpen pair them."""
    image, window = "DHW"[-spatial_dims:], "ZYX"[-spatial_dims:]
    if channels_last:
        return f"N{image}GC/GK{window}C/N{image}GK"
    return f"NGC{image}/GKC{window}/NGK{image}"


@functools.lru_cache(maxsize=256)
def problem_layout(text: str) -> str:
    """A layout as `select` prints it. Other tools' `NHWC` and `NCHW` have no letter for groups."""
    if named := re.fullmatch(r"N(D?HW)C|NC(D?HW)", text.strip().upper()):
        return conv_layout(len(named[1] or named[2]), channels_last=bool(named[1]))
    if text.strip().upper() in _BLAS_LAYOUTS:
        return _BLAS_LAYOUTS[text.strip().upper()]
    return text.strip().lower() if len(text.strip()) == 3 else text.strip().upper()


def whole_layout(text: str) -> str:
    """With the usual layouts of the weights and the output, if it names only that of the input."""
    layout = problem_layout(text)
    if not re.fullmatch("[GNCDHW]{4,6}", layout):
        return layout
    window = "".join(tap for axis, tap in zip("DHW", "ZYX", strict=True) if axis in layout)
    of_weights = f"GKC{window}" if layout.startswith("NGC") else f"GK{window}C"
    return f"{layout}/{of_weights}/{layout.replace('C', 'K')}"


def layout_names(layout: str) -> list[str]:
    """CK's name for each tensor's layout, such as Row, Col and Row for `rcr`."""
    if re.fullmatch("[rc]{3}", layout):
        return ["Row" if letter == "r" else "Col" for letter in layout]
    return layout.split("/")


def layout_text(names: Sequence[str]) -> str:
    """As tables have it: `rcr`, or `NHWGC/GKYXC/NHWGK`."""
    if set(names) <= {"Row", "Col"}:
        return "".join(name[0] for name in names).lower()
    return "/".join(names)


GEMM_LAYOUTS = Vocabulary(
    "matrix layout",
    {"Row": "ck::tensor_layout::gemm::RowMajor", "Col": "ck::tensor_layout::gemm::ColumnMajor"},
)
CONV_LAYOUTS = Vocabulary(
    "convolution layout",
    _members(
        "ck::tensor_layout::convolution",
        """G_K G_C
        GNWC NWGC NGCW G_NW_C GNWK NWGK NGKW G_NW_K GKXC GKCX KXGC
        GNHWC NHWGC NGCHW G_NHW_C GNHWK NHWGK NGKHW G_NHW_K GKYXC GKCYX KYXGC
        GNDHWC NDHWGC NGCDHW G_NDHW_C GNDHWK NDHWGK NGKDHW G_NDHW_K GKZYXC GKCZYX KZYXGC""",
    ),
)
ELEMENTWISE_SCOPE = "ck::tensor_operation::element_wise"
ELEMENTWISE = Vocabulary(
    "element-wise operation",
    _members(
        ELEMENTWISE_SCOPE,
        "PassThrough Add AddClamp AddFastGelu AddRelu AddSilu Bilinear Clamp FastGelu Gelu "
        "MultiplyAdd MultiplyMultiply Relu Scale Silu",
    ),
)
OWN_EPILOGUE_SCOPE = "ck::gen"
OWN_EPILOGUE_HEADER = "ck/gen/epilogues.hpp"
LINEAR_EPILOGUES = frozenset(
    {"PassThrough", "Scale", "MultiplyMultiply", f"{OWN_EPILOGUE_SCOPE}::MultiplyMultiply"}
    | {f"{ELEMENTWISE_SCOPE}::{name}" for name in ("Multiply", "Neg", "ConvScale", "ConvInvscale")}
)
"""Those of CK's operations for which op(x + y) = op(x) + op(y), as split-K needs."""


def is_provided(operation: str) -> bool:
    """Whether an element-wise operation is CK's or ours, and not the user's."""
    scopes = f"{ELEMENTWISE_SCOPE}::", f"{OWN_EPILOGUE_SCOPE}::"
    return ELEMENTWISE.full(operation).startswith(scopes)


PADDINGS = Vocabulary(
    "padding",
    _members(
        "ck::tensor_operation::device::GemmSpecialization",
        "Default MPadding NPadding KPadding MNPadding MKPadding NKPadding MNKPadding",
    ),
    {"none": "Default"}
    | {sizes: f"{sizes.upper()}Padding" for sizes in ("m", "n", "k", "mn", "mk", "nk", "mnk")},
)
CONV_SPECIALIZATIONS = Vocabulary(
    "convolution specialization",
    _members(
        "ck::tensor_operation::device::ConvolutionForwardSpecialization",
        "Default Filter1x1Pad0 Filter1x1Stride1Pad0 OddC Filter3x3",
    ),
)
BWD_DATA_SPECIALIZATIONS = Vocabulary(
    "convolution specialization",
    _members(
        "ck::tensor_operation::device::ConvolutionBackwardDataSpecialization",
        "Default Filter1x1Stride1Pad0",
    ),
)
BWD_WEIGHT_SPECIALIZATIONS = Vocabulary(
    "convolution specialization",
    _members(
        "ck::tensor_operation::device::ConvolutionBackwardWeightSpecialization",
        "Default Filter1x1Stride1Pad0 Filter1x1Pad0 OddC",
    ),
)
SCHEDULERS = Vocabulary(
    "scheduler",
    _members("ck::BlockGemmPipelineScheduler", "Intrawave Interwave"),
    {"intra": "Intrawave", "inter": "Interwave"},
)
PIPELINES = Vocabulary("pipeline", _members("ck::BlockGemmPipelineVersion", "v1 v2 v3 v4 v5"))
CLASSIC_SCHEDULERS = Vocabulary("scheduler", _members("ck::LoopScheduler", "Default Interwave"))
CLASSIC_PIPELINES = Vocabulary("pipeline", _members("ck::PipelineVersion", "v1 v2 v4 weight_only"))

_SHORT = {
    full: short for names in (DATA_TYPES, GEMM_LAYOUTS) for short, full in names.names.items()
}
_SHORT |= {old: _SHORT[name] for name, old in BEFORE_FP8_NAMES.items()}


@functools.lru_cache(maxsize=4096, typed=True)
def brief(value: Value) -> str:
    """Any value as a person would write it: `f16`, `Row`, `MNKPadding`, `8x32x1`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple):
        is_sequence = value and isinstance(value[0], int)
        return ("x" if is_sequence else "+").join(map(brief, value))
    return _SHORT.get(str(value)) or re.sub(r"\bck::(\w+::)*", "", str(value))

"""`DeviceGroupedConvBwdWeight_Explicit_Xdl`: the weight gradient of a 1x1 filter as a batched GEMM.

The template takes that GEMM as one argument. Here the GEMM's tuning parameters are fields too.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import PADDINGS
from ck_gen.errors import CkGenError
from ck_gen.families import find_family
from ck_gen.families.shared.abilities import Habits, KernelName
from ck_gen.families.shared.conv_bwd_weight import ConvBwdWeight, has_no_operations
from ck_gen.families.shared.conv_gradient import CHANNELS_LAST, dimensions_of, takes_layouts
from ck_gen.families.shared.family import Family
from ck_gen.families.shared.fields import DTYPE, POSITIVE, Name, parameter
from ck_gen.families.shared.multi_d import MultiDKernelName
from ck_gen.families.shared.rules import Rules
from ck_gen.families.shared.tiled import COMPUTED_BY_CK, DEVICE_HEADERS, SHUFFLE_CLUSTER
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.limits.conv_bwd_weight import BwdWeightKernel
from ck_gen.model import Instance, Operation, Value, unqualified
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.requirements import Multiple, Violation, whole_tiles
from ck_gen.problems.signature import Signature

_GEMM = "batched_gemm"
_GEMM_LAYOUTS = {"a_layout": "Col", "b_layout": "Row", "c_layout": "Row"}
_OWN_FIELDS = (
    "spatial_dims",
    *(f"{name}_{part}" for name in "abc" for part in ("layout", "dtype", "op")),
)


@attrs.frozen(kw_only=True)
class ExplicitConvBwdWeight(ConvBwdWeight, XdlV3):
    """A is the gradient of the output, B the input, and C the gradient of the weights."""

    family: ClassVar[str] = "explicit_conv_bwd_weight"
    template: ClassVar[str] = "DeviceGroupedConvBwdWeight_Explicit_Xdl"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_grouped_conv_bwd_weight_explicit_xdl.hpp"
    layouts: ClassVar = (CHANNELS_LAST,)
    wrapping_parameter: ClassVar[str] = "DeviceGemmV3Op"

    acc_dtype: str = parameter("GemmAccDataType", DTYPE)
    padding: str = parameter("GemmSpec", Name(PADDINGS))
    c_cluster: tuple[int, ...] = parameter(
        "CShuffleBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    c_vector: int = parameter("CShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)

    # Between the fields and CK's two templates.

    @classmethod
    def _gemm_fields(cls) -> list[str]:
        """Those that the GEMM has under the same names."""
        return [name for name in cls.keyword_names() if name not in (*_OWN_FIELDS, "c_vector")]

    def wrapped(self) -> Family:
        return self._gemm

    @functools.cached_property
    def _gemm(self) -> Family:
        fields = {name: getattr(self, name) for name in self._gemm_fields()} | _GEMM_LAYOUTS
        fields |= {"a_dtype": self.a_dtype, "b_dtype": self.b_dtype, "c_dtype": self.sum_dtype()}
        return find_family(_GEMM)(**fields | {"c_vectors": (self.c_vector,)})

    def to_values(self) -> dict[str, Value]:
        """Without the GEMM, which only a CK tree can spell."""
        own = [self.parameter_names()[field] for field in _OWN_FIELDS]
        return {name: value for name, value in super().to_values().items() if name in own}

    @classmethod
    def from_instance(cls, instance: Instance) -> "ExplicitConvBwdWeight":
        values, gemm_family = instance.values, find_family(_GEMM)
        template = unqualified(str(values.pop(cls.wrapping_parameter)).partition("<")[0])
        if template != gemm_family.template:
            raise CkGenError(f"it wraps a {template}, and not a {gemm_family.template}")
        gemm = gemm_family.from_values(dict(instance.nested), instance.includes)
        fields = {name: getattr(gemm, name) for name in (*cls._gemm_fields(), "c_vector")}
        fields |= {field: values.pop(cls.parameter_names()[field]) for field in _OWN_FIELDS}
        kernel = cls(**fields)
        if values or kernel.wrapped() != gemm:
            raise CkGenError("the types or layouts of its GEMM are not those of its convolution")
        return kernel

    @classmethod
    def fields_missing_from(cls, operation: Operation) -> list[str]:
        return [field for field in super().fields_missing_from(operation) if field in _OWN_FIELDS]

    # Its abilities.

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(precedence=3)

    def has_workspace(self) -> bool:
        """Atomics can't add single 16-bit values, so CK sums those in f32 and then converts."""
        return data_type(self.c_dtype).addressed_bytes % 4 != 0 and self.c_vector % 2 == 1

    def sum_dtype(self) -> str:
        return "f32" if self.has_workspace() else self.c_dtype

    def rules(self) -> Rules:
        return Rules([takes_layouts, has_no_operations])

    def violations(self, gpu: Gpu) -> list[Violation]:
        return super().violations(gpu) or self.wrapped().violations(gpu)

    def llvm_options(self) -> tuple[str, ...]:
        return self.wrapped().llvm_options()

    def multiples(self) -> Iterator[Multiple]:
        yield from super().multiples()
        if "M" not in self.padded():
            yield whole_tiles("M", self.m_per_block)._replace(size="K")
        if "N" not in self.padded():
            yield whole_tiles("N", self.n_per_block)._replace(size="C")

    def kernel_limits(self) -> BwdWeightKernel:
        limits = super().kernel_limits()
        return limits._replace(
            is_explicit=True,
            has_workspace=self.has_workspace(),
            pads_k="K" in self.padded(),
            split_k_step=math.lcm(self.ak1, self.bk1),
        )

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return ["grouped_convnd_bwd_weight"] if dimensions_of(asked, (2, 3)) else []

    def type_string(self, gpu: Gpu) -> TypeString:
        return TypeString.exactly(f"{self.template}<{self.wrapped().type_string(gpu)}>")

    def in_kernel_name(self) -> dict[str, str]:
        return self.wrapped().in_kernel_name()

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        (own,) = find_family(_GEMM).kernel_names()
        return [_WrappedKernelName(own.function, own.header, COMPUTED_BY_CK)]


@attrs.frozen
class _WrappedKernelName(MultiDKernelName):
    def complete(self, fields: dict[str, str], other_arguments: Sequence[str]) -> dict[str, str]:
        has_layouts = all(fields.get(name) == layout for name, layout in _GEMM_LAYOUTS.items())
        return super().complete(fields, other_arguments) if has_layouts else {}

"""Whether an instance can run a problem: what CK's `IsSupportedArgument` would say."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.families import Kernel
from ck_gen.families.shared.geometry import element_bytes, padded, prefetch_stages
from ck_gen.families.shared.xdl import GroupedConvFwd, UniversalGemm
from ck_gen.families.shared.xdl_rules import Violation, violations
from ck_gen.workload.shapes import ConvShape, GemmShape, Shape

MOST_BYTES = 1 << 31


class Multiple(NamedTuple):
    size: str
    of: int
    rule: str
    field: str


class Support:
    """What one instance needs of a problem with packed tensors."""

    def __init__(self, kernel: Kernel, gpu: Gpu, *, as_inductor: bool = False) -> None:
        """Inductor is stricter: it wants whole tiles in each dimension that isn't padded."""
        self.kernel = kernel
        self._gpu = gpu
        self.fault = next(_faults(kernel, gpu), None)
        if isinstance(kernel, GroupedConvFwd):
            self.multiples = tuple(_conv_multiples(kernel))
        else:
            self.multiples = tuple(_gemm_multiples(kernel, as_inductor))
        self._stages = 0 if kernel.pipeline == "v1" else prefetch_stages(kernel, gpu)
        self.least_k = self._stages * kernel.k_per_block + 1
        is_limited = as_inductor or not isinstance(kernel, UniversalGemm)
        self.bytes = tuple(math.ceil(size) * is_limited for size in element_bytes(kernel))
        """Of an element of A, B and C; zero where CK doesn't limit a tensor to 2 GB."""

    def multiple(self, size: str) -> int:
        return math.lcm(*(multiple.of for multiple in self.multiples if multiple.size == size))

    def why_not(self, shape: Shape) -> Violation | None:
        if refusal := self.fault or self._other_kind(shape):
            return refusal
        for size, of, rule, field in self.multiples:
            if shape.sizes[size] % of:
                text = f"{size} = {shape.sizes[size]} is no multiple of {field} = {of}"
                return Violation(rule, text + ", and isn't padded" * (rule == "padding"))
        if isinstance(shape, ConvShape):
            return self._filter(shape) or self._grid(self._conv_as_gemm(shape))
        return self._split_k(shape) or self._grid(shape)

    def _other_kind(self, shape: Shape) -> Violation | None:
        kernel = self.kernel
        if isinstance(kernel, GroupedConvFwd):
            if not isinstance(shape, ConvShape) or len(shape.image) != kernel.spatial_dims:
                return Violation("kind", f"it is a convolution in {kernel.spatial_dims}D")
        elif isinstance(shape, ConvShape):
            return Violation("kind", "it is a GEMM")
        elif shape.batch > 1 and isinstance(kernel, UniversalGemm):
            return Violation("kind", "it takes no batch")
        return None

    def _split_k(self, shape: GemmShape) -> Violation | None:
        kernel, parts = self.kernel, shape.split_k
        if parts == 1:
            return None
        step = math.lcm(kernel.ak1, kernel.bk1)
        if kernel.c_dtype not in self._gpu.split_k_types:
            text = f"{self._gpu.name} can't add to {kernel.c_dtype} atomically"
        elif "K" not in padded(kernel) and shape.k % (parts * kernel.k_per_block):
            text = (
                f"K = {shape.k} is no multiple of split_k * k_per_block = "
                f"{parts} * {kernel.k_per_block}, and isn't padded"
            )
        elif -(-shape.k // (parts * step)) * step * (parts - 1) >= shape.k:
            text = f"K = {shape.k} leaves nothing for the last of {parts} parts"
        else:
            return None
        return Violation("split-k", text)

    def _grid(self, shape: GemmShape) -> Violation | None:
        m, n, k = shape.m, shape.n, shape.k
        if (loops := -(-k // (shape.split_k * self.kernel.k_per_block))) <= self._stages:
            return Violation(
                "loops",
                f"pipeline {self.kernel.pipeline} prefetches {self._stages} steps of k_per_block = "
                f"{self.kernel.k_per_block} and needs one more, but there are {loops}",
            )
        a, b, c = self.bytes
        if max(m * k * a, n * k * b, m * n * c) > MOST_BYTES:
            return Violation("size", f"as {m}x{n}x{k}, a matrix takes more than 2 GB")
        return None

    def _filter(self, shape: ConvShape) -> Violation | None:
        assert isinstance(self.kernel, GroupedConvFwd)
        name = self.kernel.specialization
        wanted = {
            "Filter1x1Pad0": {"filter": 1, "pad": 0},
            "Filter1x1Stride1Pad0": {"filter": 1, "pad": 0, "stride": 1},
            "Filter3x3": {"filter": 3},
        }
        for field, size in wanted.get(name, {}).items():
            if {*getattr(shape, field)} != {size}:
                return Violation("specialization", f"{name} needs {field} = {size}")
        images = shape.n if self.kernel.a_layout.startswith("NGC") else 1  # transposed at once
        if self._image_bytes(shape) * images > MOST_BYTES:
            return Violation("size", "the input or the output takes more than 2 GB")
        return None

    def _image_bytes(self, shape: ConvShape) -> int:
        a, _, c = self.bytes
        inputs, outputs = shape.c * math.prod(shape.image), shape.k * math.prod(shape.output)
        return shape.groups * max(inputs * a, outputs * c)

    def _conv_as_gemm(self, shape: ConvShape) -> GemmShape:
        """The padded product for one part of the batch, which CK splits to stay within 2 GB."""
        kernel, gemm = self.kernel, shape.gemm
        least = -(-shape.n * self._image_bytes(shape) // MOST_BYTES)
        divisors = (d for d in range(least, math.isqrt(shape.n) + 1) if shape.n % d == 0)
        sizes = {"M": gemm.m // next(divisors, shape.n), "N": gemm.n, "K": gemm.k}
        for name in padded(kernel):
            tile = getattr(kernel, f"{name.lower()}_per_block")
            sizes[name] = min(-(-sizes[name] // tile) * tile, MOST_BYTES - 1)
        return GemmShape(*sizes.values())


def _faults(kernel: Kernel, gpu: Gpu) -> Iterator[Violation]:
    """What keeps an instance from running any problem."""
    yield from violations(kernel, gpu)
    if isinstance(kernel, GroupedConvFwd):
        if isinstance(kernel.a_dtype, tuple) or isinstance(kernel.b_dtype, tuple):
            yield Violation("kind", "CK runs no convolution of several inputs on this kernel")
        if (kernel.a_vector_dim, kernel.b_vector_dim) != (2, 2):
            yield Violation("vector", "a convolution needs a_vector_dim = b_vector_dim = 2")
        if kernel.direct_load and not gpu.has_direct_load:
            yield Violation("gpu", f"{gpu.name} has no direct_load")
    elif gpu.is_rdna and "f8" in kernel.a_dtype and kernel.a_dtype not in gpu.k_per_lane:
        yield Violation("gpu", f"{gpu.name} can't read a_dtype = {kernel.a_dtype}")


def _gemm_multiples(kernel: Kernel, whole_tiles: bool) -> Iterator[Multiple]:
    a_rows, b_rows, c_rows = (getattr(kernel, f"{x}_layout") == "Row" for x in "abc")
    # Where M or N is the outer dimension, a partial tile only runs past the end of the buffer.
    for size, is_inner in (("M", not a_rows), ("N", b_rows), ("K", True)):
        if size not in padded(kernel) and (is_inner or whole_tiles):
            field = f"{size.lower()}_per_block"
            yield Multiple(size, getattr(kernel, field), "padding", field)
    yield Multiple("K" if a_rows else "M", kernel.a_vector, "vector", "a_vector")
    yield Multiple("N" if b_rows else "K", kernel.b_vector, "vector", "b_vector")
    yield Multiple("N" if c_rows else "M", kernel.c_vector, "vector", "c_vector")


def _conv_multiples(kernel: GroupedConvFwd) -> Iterator[Multiple]:
    yield Multiple("C", kernel.a_vector, "vector", "a_vector")
    yield Multiple("C", kernel.b_vector, "vector", "b_vector")
    transposed = ("G * C", "input pixels", "output pixels") * kernel.a_layout.startswith("NGC")
    for size in ("K", *transposed):
        yield Multiple(size, kernel.c_vector, "vector", "c_vector")
    if "K" not in padded(kernel):
        yield Multiple("C * filter", kernel.k_per_block, "padding", "k_per_block")

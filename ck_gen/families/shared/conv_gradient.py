"""What CK's templates for the two gradients of a convolution have in common.

The fields a, b and c are the GEMM's: A is the gradient of the output, and C the one to compute.
"""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.names import CONV_LAYOUTS
from ck_gen.families.shared.abilities import Tuning
from ck_gen.families.shared.conv_layouts import axes_of, in_dimensions
from ck_gen.families.shared.fields import POSITIVE, implied, parameter
from ck_gen.families.shared.rules import Rules, could_be, rule
from ck_gen.families.shared.tile_rules import vector_faults
from ck_gen.families.shared.tiled import Fields, Tiled
from ck_gen.problems.conv.shape import ConvShape
from ck_gen.problems.conv.window import best_specialization
from ck_gen.problems.requirements import Multiple, Violation, even_part, whole_vectors
from ck_gen.problems.shape import Shape, Sizes
from ck_gen.problems.signature import Signature, named_order

POINTWISE = "Filter1x1Stride1Pad0"
# Those of the input, the weights and the output, as they are in 3D.
CHANNELS_LAST = "NDHWGC/GKZYXC/NDHWGK"
GROUPS_FIRST = "GNDHWC/GKZYXC/GNDHWK"
CHANNELS_FIRST = ("NGCDHW/GKCZYX/NGKDHW", "NGCDHW/GKZYXC/NGKDHW")


class Transposition(NamedTuple):
    """A vector of the kernels that copy channels-first images to the workspace, or back."""

    field: str
    width: int
    of_a_thread: int
    """The elements that a thread has along that vector."""
    sizes: tuple[str, ...]
    """Those of a problem that it runs along."""


@attrs.frozen(kw_only=True, slots=False)
class ConvGradient(Tiled):
    aligned_sizes: ClassVar = ("C", "K", "G * C", "G * K", "input pixels", "output pixels")
    load_widths: ClassVar = range(1, 17)
    layouts: ClassVar[tuple[str, ...]]
    """Those that the template takes in 2D and 3D."""
    layouts_in_1d: ClassVar[tuple[str, ...]] = ()

    spatial_dims: int = parameter("NDimSpatial", POSITIVE)
    specialization: str = implied(POINTWISE)
    padding: str = implied("MNKPadding")

    @classmethod
    def usual_fields(cls, given: Mapping[str, Any]) -> Fields:
        axes = axes_of(given.get("a_layout", ""))
        return super().usual_fields(given) | {"spatial_dims": axes, "specialization": "Default"}

    @classmethod
    def variants_for(cls, shape: Shape) -> list[Fields]:
        assert isinstance(shape, ConvShape)
        is_pointwise = best_specialization(shape) == POINTWISE
        return [{"specialization": POINTWISE if is_pointwise else "Default"}]

    @property
    def is_pointwise(self) -> bool:
        return self.specialization == POINTWISE

    def named_layouts(self) -> tuple[str, str, str]:
        """Those of the input, the weights and the output."""
        of_input, of_weights, of_output = (
            getattr(self, f"{name}_layout") for name in named_order(self.op)
        )
        return of_input, of_weights, of_output

    def is_channels_first(self) -> bool:
        return self.a_layout.startswith("NGK")

    def transpositions(self) -> list[Transposition]:
        """Empty unless CK copies the images to a workspace, with the channels last."""
        return []

    def transposed_by_a_thread(self) -> tuple[int, int]:
        """Along M and N. Those kernels share the tile among threads as the shuffle does."""
        return self.m_per_block // self.c_cluster[1], self.n_per_block // self.c_cluster[3]

    def rules(self) -> Rules:
        return super().rules().plus(first=[takes_layouts], then=[_threads_cover_transposition])

    def faults(self, gpu: Gpu) -> Iterator[Violation]:
        """Why CK would run no problem on this GPU."""
        yield from self.violations(gpu)

    def transposed_multiples(self) -> Iterator[Multiple]:
        for field, width, _, sizes in self.transpositions():
            yield from (whole_vectors(size, width, field) for size in sizes)

    def aligned_vectors(self) -> tuple[int, ...]:
        """What the addresses of A, B and C must be aligned to, in elements."""
        copied = max((each.width for each in self.transpositions()), default=1)
        widths = self.a_vector, self.b_vector, self.c_vector
        return tuple(max(even_part(width), copied) for width in widths)

    def tuning(self) -> Tuning:
        specialization = POINTWISE if self.is_pointwise else "Default"
        tuning = super().tuning()._replace(specialization=specialization)
        return tuning.with_tile(
            is_pointwise=self.is_pointwise, is_transposed_first=bool(self.transpositions())
        )

    def usual_sizes(self, c: int, k: int, groups: int = 1) -> Sizes:
        """For `call`, with these channels."""
        width = 1 if self.is_pointwise else 3
        image = {"N": 16, "image": (2, 8, 8)[-self.spatial_dims :]}
        window = {"filter": width, "stride": 1, "pad": width // 2, "dilation": 1}
        return {"G": groups, "C": c, "K": k, **image, **window, "split_k": 1}


def dimensions_of(asked: Signature, known: tuple[int, ...]) -> list[int]:
    """Those of `known` that a signature may mean. Its layout may be open, or only the input's."""
    axes = max(axes_of(each.layout) for each in (asked.a, asked.b, asked.c))
    return [each for each in known if axes in (0, each)]


@rule("layout")
def takes_layouts(kernel: ConvGradient, gpu: Gpu) -> Iterator[str]:
    dims, own = kernel.spatial_dims, kernel.named_layouts()
    known = {1: kernel.layouts_in_1d, 2: kernel.layouts, 3: kernel.layouts}.get(dims, ())
    taken = [in_dimensions(layout, dims) for layout in known]
    if not taken:
        yield f"{kernel.template} has no {dims}D; write a 1D image as one of a single row"
    elif set(own) <= CONV_LAYOUTS.names.keys() and "/".join(own) not in taken:
        yield f"{kernel.template} takes no layout {'/'.join(own)}{could_be('layout', taken)}"


@rule("transfer")
def _threads_cover_transposition(kernel: ConvGradient, gpu: Gpu) -> Iterator[str]:
    for field, width, of_a_thread, _ in kernel.transpositions():
        yield from vector_faults(field, width, of_a_thread, kernel.a_dtype)

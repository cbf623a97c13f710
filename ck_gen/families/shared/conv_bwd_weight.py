"""What CK's templates for the gradient of a convolution's weights have in common.

A is the gradient of the output, B the input, and C the gradient of the weights.
"""

from collections.abc import Iterator, Sequence
from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import Call, Habits, Launch, Limits, Tuning
from ck_gen.families.shared.conv_gradient import POINTWISE, ConvGradient, dimensions_of
from ck_gen.families.shared.conv_layouts import OUTPUT_PIXELS, letters_of
from ck_gen.families.shared.fields import CONV_LAYOUT, DTYPE, ELEMENTWISE_OP, parameter, same_as
from ck_gen.families.shared.rules import could_be, rule
from ck_gen.families.shared.tiled import tensor
from ck_gen.limits.conv_bwd_weight import BwdWeightKernel
from ck_gen.problems.conv_bwd_weight.requirements import BwdWeightRequirements
from ck_gen.problems.conv_bwd_weight.trials import bwd_weight_trials
from ck_gen.problems.dtypes import data_type
from ck_gen.problems.requirements import Multiple, whole_vectors
from ck_gen.problems.shape import Shape
from ck_gen.problems.signature import Epilogue, Signature

_USUAL_SPLIT_K = 128


@attrs.frozen(kw_only=True, slots=False)
class ConvBwdWeight(ConvGradient):
    interface: ClassVar[str] = "DeviceGroupedConvBwdWeight"
    op: ClassVar[str] = "conv_bwd_weight"

    a_layout: str = parameter("OutLayout", CONV_LAYOUT)
    b_layout: str = parameter("InLayout", CONV_LAYOUT)
    c_layout: str = parameter("WeiLayout", CONV_LAYOUT)
    a_dtype: str = parameter("OutDataType", DTYPE)
    b_dtype: str = parameter("InDataType", DTYPE)
    c_dtype: str = parameter("WeiDataType", DTYPE)
    acc_dtype: str = parameter("AccDataType", DTYPE)
    a_op: str = parameter("OutElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    b_op: str = parameter("InElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    c_op: str = parameter("WeiElementwiseOperation", ELEMENTWISE_OP, "PassThrough")
    a_compute_dtype: str = parameter("ComputeTypeA", DTYPE, same_as("b_dtype"))
    b_compute_dtype: str = parameter("ComputeTypeB", DTYPE, same_as("a_compute_dtype"))

    @classmethod
    def habits(cls, gpu: Gpu) -> Habits:
        return super().habits(gpu)._replace(loaded_across_k="ab", writes_fp8=False)

    def sum_dtype(self) -> str:
        """The type in which the parts of a split are added up."""
        return self.c_dtype

    def requirements(self, gpu: Gpu) -> BwdWeightRequirements:
        lacking = f"{gpu.name} can't add to {self.sum_dtype()} atomically"
        return BwdWeightRequirements(
            op=self.op,
            fault=next(self.faults(gpu), None),
            multiples=(*self.multiples(), *self.transposed_multiples()),
            pipeline=self.pipeline,
            k_per_block=self.k_per_block,
            prefetched_steps=self.prefetched_steps(gpu),
            spatial_dims=self.spatial_dims,
            specialization=POINTWISE if self.is_pointwise else "Default",
            layouts=self.named_layouts(),
            why_no_atomics="" if self.sum_dtype() in gpu.split_k_types else lacking,
            limits=self.kernel_limits(),
        )

    def multiples(self) -> Iterator[Multiple]:
        yield whole_vectors("K", self.a_vector, "a_vector")
        yield whole_vectors("C", self.b_vector, "b_vector")
        yield whole_vectors("C", self.c_vector, "c_vector")

    def adds_whole_words(self) -> bool:
        """Atomics take 32 bits at a time."""
        sum_bytes = data_type(self.sum_dtype()).addressed_bytes
        return sum_bytes >= 4 or (sum_bytes == 2 and self.c_vector % 2 == 0)

    def kernel_limits(self) -> BwdWeightKernel:
        is_linear = Epilogue.named(self.c_op).is_linear is not False
        return BwdWeightKernel(
            input_bytes=data_type(self.b_dtype).addressed_bytes,
            sum_bytes=data_type(self.sum_dtype()).addressed_bytes,
            output_bytes=data_type(self.a_dtype).addressed_bytes,
            m_per_block=self.m_per_block,
            n_per_block=self.n_per_block,
            k_per_block=self.k_per_block,
            input_vector=self.b_vector,
            takes_split_k=is_linear and self.adds_whole_words(),
            is_pointwise=self.is_pointwise,
            is_channels_first=self.is_channels_first(),
            are_weights_channels_first=self.c_layout.startswith("GKC"),
        )

    def limits(self) -> Limits:
        a_op, b_op, c_op = self.operations()
        parameters = str(self.spatial_dims), b_op, c_op, a_op
        return Limits(self.kernel_limits(), [], "GuardedBwdWeight", parameters)

    def tuning(self) -> Tuning:
        tuning, sums = super().tuning(), data_type(self.sum_dtype())
        return tuning._replace(
            tile=tuning.tile._replace(c_bytes=sums.bytes),
            may_split_k=bool(Epilogue.named(self.c_op).is_linear),
            usual_split_k=_USUAL_SPLIT_K if sums.name == "f32" else 1,
        )

    def launch(self) -> Launch:
        return Launch(
            "b, c, a, b_lengths, b_strides, c_lengths, c_strides, a_lengths, a_strides, "
            "strides, dilations, pads, pads, b_op, c_op, a_op, split_k",
            self.operations(),
            parameters=(self.spatial_dims, 0),
            needs=(self.kernel_limits(), self.aligned_vectors(), self.has_known_types()),
            adds_pieces=self.has_known_types(),
        )

    def call(self) -> Call:
        of_output = letters_of(self.a_layout).translate(OUTPUT_PIXELS)
        tensors = [
            tensor(self.a_dtype, "GKdhwN", of_output, self.a_compute_dtype),
            tensor(self.b_dtype, "GCDHWN", letters_of(self.b_layout), self.b_compute_dtype),
            tensor(self.c_dtype, "GKZYXC", letters_of(self.c_layout)),
        ]
        merged = self.kernel_limits().merged_groups
        c, k = (self.n_per_block, self.m_per_block) if merged == 1 else (1, 1)
        call = self.make_call(tensors, self.usual_sizes(c, k, groups=merged))
        is_exact = self.sum_dtype() == self.shuffle_dtype == self.acc_dtype
        return call._replace(strides=("gap",), part_dtype=call.acc_dtype if is_exact else "")

    def trials(self, gpu: Gpu) -> Sequence[Shape]:
        return bwd_weight_trials(self.requirements(gpu), self.tuning().tile)

    @classmethod
    def folders_for(cls, asked: Signature, gpu: Gpu) -> list[str]:
        return [f"grouped_conv{n}d_bwd_weight" for n in dimensions_of(asked, (1, 2, 3))]


@rule("epilogue")
def has_no_operations(kernel: ConvBwdWeight, gpu: Gpu) -> Iterator[str]:
    for field in ("a_op", "b_op", "c_op"):
        if (name := getattr(kernel, field)) != "PassThrough":
            way_out = could_be("family", ["classic_conv_bwd_weight"])
            yield f"{kernel.template} takes no {field} = {name}{way_out}"

"""`DeviceGroupedConvFwdMultipleD_Wmma_CShuffle`: a forward convolution for RDNA."""

from typing import ClassVar

import attrs

from ck_gen.ck.gpus import Gpu
from ck_gen.families.shared.abilities import KernelName
from ck_gen.families.shared.classic import Classic
from ck_gen.families.shared.conv import Conv, ConvKernelName
from ck_gen.families.shared.fields import POSITIVE, implied, parameter, same_as
from ck_gen.families.shared.tiled import DEVICE_HEADERS, SHUFFLE_CLUSTER
from ck_gen.families.shared.type_strings import TypeString
from ck_gen.families.shared.wmma import Wmma
from ck_gen.limits.conv import ConvKernel


@attrs.frozen(kw_only=True)
class WmmaConvFwd(Wmma, Conv, Classic):
    """A forward convolution. A is the input, B the weights, and C (CK's E) the output."""

    family: ClassVar[str] = "wmma_conv_fwd"
    template: ClassVar[str] = "DeviceGroupedConvFwdMultipleD_Wmma_CShuffle"
    header: ClassVar[str] = f"{DEVICE_HEADERS}/device_grouped_conv_fwd_multiple_d_wmma_cshuffle.hpp"
    takes_channels_first: ClassVar[bool] = False

    ak1: int = parameter("K1", POSITIVE)
    bk1: int = implied(same_as("ak1"))
    a_compute_dtype: str = implied(same_as("a_dtype"))
    b_compute_dtype: str = implied(same_as("b_dtype"))
    c_cluster: tuple[int, ...] = parameter(
        "CDEShuffleBlockTransferClusterLengths_MBlock_MPerBlock_NBlock_NPerBlock", SHUFFLE_CLUSTER
    )
    c_vector: int = parameter("CDEShuffleBlockTransferScalarPerVector_NPerBlock", POSITIVE)

    def kernel_limits(self) -> ConvKernel:
        return super().kernel_limits()._replace(splits_batch=False)

    def type_string(self, gpu: Gpu) -> TypeString:
        values = [
            *(self.block_size, *self.tile_sizes().values(), self.specialization, self.ak1),
            *(self.m_per_xdl, self.n_per_xdl, self.m_xdl_per_wave, self.n_xdl_per_wave),
        ]
        return TypeString.of(
            self.template,
            values,
            AEnableLds=1,
            BEnableLds=1,
            ABlockTransferSrcScalarPerVector=self.a_vector,
            BBlockTransferSrcScalarPerVector=self.b_vector,
        )

    @classmethod
    def kernel_names(cls) -> list[KernelName]:
        return [ConvKernelName("kernel_grouped_conv_multiple_d_wmma_cshuffle", cls.header)]

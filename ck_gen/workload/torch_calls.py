"""Record the GEMMs and convolutions of a forward pass. Importing this imports PyTorch."""

import copy
import math
import re
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ck_gen.ck.names import conv_layout
from ck_gen.errors import CkGenError
from ck_gen.families.shared.shapes import ConvShape, GemmShape, Shape
from ck_gen.workload.skipped import SkipError, Skipped

# For each product, where A stands among its arguments. B follows it.
_PRODUCTS = {
    **dict.fromkeys(("mm", "bmm", "_int_mm", "_scaled_mm"), 0),
    **dict.fromkeys(("addmm", "baddbmm", "_addmm_activation"), 1),
}
_OTHER_PRODUCTS = ("mv", "addmv", "addbmm", "_trilinear")
# These want one type for all their tensors, even before they come apart.
_FOLLOWS_AUTOCAST = re.compile(
    r"convolution|conv(_transpose)?\dd|(b|add|addb|baddb)?mm|(add)?mv|scaled_dot_product_attention"
)
_AUTOCAST = (torch.float32, torch.float16, torch.bfloat16)
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def record(model: Any, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> list[Shape]:
    """Tensors on the meta device have sizes and strides, but no memory."""
    inputs, keywords = tree_map_only(torch.Tensor, _without_data, (inputs, keywords))
    stand_in = _copy_without_data(model)
    autocast = _Autocast()
    with torch.inference_mode(), torch.device("meta"), autocast, _Recorder(autocast) as recorder:
        stand_in(*inputs, **keywords)
    recorder.skipped.report("call")
    return list(recorder.shapes)


def _copy_without_data(model: Any) -> Any:
    """A forward pass may store tensors in its module, such as a mask or a cache."""
    held = tree_leaves([vars(module) for module in model.modules()])
    tensors = [each for each in held if isinstance(each, torch.Tensor)]
    try:
        return copy.deepcopy(model, {id(tensor): _without_data(tensor) for tensor in tensors})
    except TypeError as error:  # it holds a lock, a file or a process group
        raise CkGenError(
            f"shapes_of runs a copy, but the model can't be copied: {error}"
        ) from error


def _without_data(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


class _Autocast(TorchFunctionMode):  # type: ignore[misc]
    """PyTorch's autocast passes over the meta device, and a dispatch mode can't see its state."""

    dtype: Any = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        enabled = filter(torch.is_autocast_enabled, ("cuda", "cpu"))
        self.dtype = next(map(torch.get_autocast_dtype, enabled), None)
        return func(*args, **(kwargs or {}))

    def cast(self, tensor: Any) -> Any:
        return tensor.to(self.dtype) if self.dtype and tensor.dtype in _AUTOCAST else tensor


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, autocast: _Autocast) -> None:
        super().__init__()
        self._autocast = autocast
        self.shapes: list[Shape] = []
        self.skipped = Skipped()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        if _FOLLOWS_AUTOCAST.fullmatch(name):
            args = tree_map_only(torch.Tensor, self._autocast.cast, args)
        if "attention" in name:
            self.skipped.add("fused attention, which runs on kernels of its own")
            return func(*args, **kwargs)
        if name in _OTHER_PRODUCTS or ("_mm" in name and name not in _PRODUCTS):
            self.skipped.add(f"{name}, a product of another kind")
            return func(*args, **kwargs)
        if name != "convolution" and name not in _PRODUCTS:
            with self:  # `linear`, `matmul` and `conv2d` come apart into those
                result = func.decompose(*args, **kwargs)
            return func(*args, **kwargs) if result is NotImplemented else result

        result = func(*args, **kwargs)
        if name == "convolution" and any(map(_is_channels_last, args[:2])):
            result = result.contiguous(memory_format=_CHANNELS_LAST[result.dim()])  # as on a GPU
        try:
            if name == "convolution":
                self.shapes.append(_convolution(*args))
            else:
                a, b, *_ = args[_PRODUCTS[name] :]
                self.shapes.append(_product(a, b, result))
        except (SkipError, CkGenError) as error:
            self.skipped.add(str(error))
        return result


def _is_channels_last(tensor: Any) -> bool:
    return torch._prims_common.suggest_memory_format(tensor) in _CHANNELS_LAST.values()


def _product(a: Any, b: Any, c: Any) -> GemmShape:
    *batch, m, k = a.shape
    n = b.shape[-1]
    if batch and b.stride(0) == 0:  # one B for the whole batch, as a linear layer's weights
        batch, m = [], m * math.prod(batch)
    # A matrix of one row or column has both layouts, and counts as a linear layer's would.
    a_layout = "c" if a.stride(-2) == 1 and a.stride(-1) != 1 and m > 1 else "r"
    b_layout = "c" if b.stride(-2) == 1 else "r"
    dtype = f"{a.dtype}/{b.dtype}/{c.dtype}"
    return GemmShape(m, n, k, math.prod(batch), dtype=dtype, layout=f"{a_layout}{b_layout}r")


def _convolution(
    images: Any,
    weights: Any,
    bias: Any,
    stride: list[int],
    pad: list[int],
    dilation: list[int],
    is_transposed: bool,
    output_pad: list[int],
    groups: int,
) -> ConvShape:
    if is_transposed:
        raise SkipError("a transposed convolution")
    n, _, *image = images.shape
    filters, c, *window = weights.shape
    if len(image) == 1:  # PyTorch runs it as an image of one row
        image, window, stride, dilation = ([1, *each] for each in (image, window, stride, dilation))
        pad = [0, *pad]
    channels_last = _is_channels_last(images) or _is_channels_last(weights)
    return ConvShape(
        n=n,
        c=c,
        k=filters // groups,
        groups=groups,
        image=image,
        filter=tuple(window),
        stride=tuple(stride),
        pad=tuple(pad),
        dilation=tuple(dilation),
        dtype=str(images.dtype),
        layout=conv_layout(len(image), channels_last=channels_last),
    )

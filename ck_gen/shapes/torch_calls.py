"""Record the GEMMs and convolutions of a forward pass. Importing this imports PyTorch."""

import copy
import re
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ck_gen.errors import CkGenError
from ck_gen.problems.shape import Shape
from ck_gen.shapes import torch_shapes
from ck_gen.shapes.skipped import SkipError, Skipped

_GEMMS = ("mm", "bmm", "_int_mm")
_GEMMS_WITH_AN_ADDEND = ("addmm", "baddbmm", "_addmm_activation")
_READERS: dict[str, Callable[..., Shape]] = {
    **dict.fromkeys(_GEMMS, torch_shapes.gemm),
    **dict.fromkeys(_GEMMS_WITH_AN_ADDEND, torch_shapes.gemm_with_addend),
    "_scaled_mm": torch_shapes.scaled_gemm,
    "_scaled_mm_v2": torch_shapes.scaled_gemm_v2,
    "convolution": torch_shapes.convolution,
    "_convolution": torch_shapes.convolution,  # as a traced module calls it
}
# Any other operator that multiplies matrices is counted, so that none vanishes.
_MULTIPLIES = re.compile(r".*(_mm|mm$|mv$|matmul|linear$|convolution|conv_|conv\dd|rnn|lstm|gru).*")
# These want one type for all their tensors, even before they come apart.
_FOLLOWS_AUTOCAST = re.compile(
    r"_?convolution|conv(_transpose)?\dd|(b|add|addb|baddb)?mm|(add)?mv|scaled_dot_product_attention"
)
_AUTOCAST = (torch.float32, torch.float16, torch.bfloat16)
_INIT_OF_AUTOCAST = torch.autocast.__init__


def record(model: Any, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> list[Shape]:
    """Tensors on the meta device have sizes and strides, but no memory."""
    inputs, keywords = tree_map_only(torch.Tensor, _without_data, (inputs, keywords))
    stand_in = _copy_without_data(model)
    autocast = _Autocast()
    with (
        torch.inference_mode(),
        torch.device("meta"),
        mock.patch.object(torch.autocast, "__init__", _start_autocast),
        autocast,
        _Recorder(autocast) as recorder,
    ):
        stand_in(*inputs, **keywords)
    recorder.skipped.report("call")
    return list(recorder.shapes)


def _start_autocast(self: Any, device_type: str, *arguments: Any, **keywords: Any) -> None:
    """A model may name the device of its tensors, but there is no autocast for the meta device."""
    if device_type == "meta":
        device_type = "cuda" if torch.is_autocast_enabled("cuda") else "cpu"
    _INIT_OF_AUTOCAST(self, device_type, *arguments, **keywords)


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
    """`matmul` folds a batch into M if the weights require a gradient, so that stays."""
    like = {"dtype": tensor.dtype, "requires_grad": tensor.requires_grad}
    return torch.empty_strided(tensor.shape, tensor.stride(), device="meta", **like)


def _require_a_gradient(view: Any) -> None:
    """Autograd would pass this on from the weights to their views, but it runs before a mode."""
    view.requires_grad_(view.is_floating_point())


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
        # An operator that works in place ends in an underscore.
        kwargs, name = kwargs or {}, func.overloadpacket.__name__.removesuffix("_")
        if _FOLLOWS_AUTOCAST.fullmatch(name):
            args = tree_map_only(torch.Tensor, self._autocast.cast, args)
        if "attention" in name:
            self.skipped.add("fused attention, which runs on kernels of its own")
            return func(*args, **kwargs)
        if name not in _READERS:
            with self:  # `linear`, `matmul` and `conv2d` come apart into those
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
            if _MULTIPLIES.fullmatch(name) and not name.startswith("upsample"):
                self.skipped.add(f"{name}, which is not a plain GEMM or convolution")
            result = func(*args, **kwargs)
            if func.is_view and name != "detach" and args[0].requires_grad:
                tree_map_only(torch.Tensor, _require_a_gradient, result)
            return result
        result = torch_shapes.as_on_a_gpu(func(*args, **kwargs), name, args)
        if name == "_addmm_activation":
            kwargs = {"use_gelu": False, **kwargs}
        try:
            self.shapes.append(_READERS[name](result, *args, **kwargs))
        except (SkipError, CkGenError) as error:
            self.skipped.add(str(error))
        return result

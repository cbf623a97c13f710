"""Record the GEMMs and convolutions that a model runs. Importing this imports PyTorch."""

import contextlib
import copy
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ck_gen.errors import CkGenError
from ck_gen.problems.shape import Shape
from ck_gen.shapes import torch_convolutions, torch_experts, torch_shapes, torch_training
from ck_gen.shapes.skipped import SkipError, Skipped

_GEMMS = ("mm", "bmm", "_int_mm")
_GEMMS_WITH_AN_ADDEND = ("addmm", "baddbmm", "_addmm_activation")
_READERS: dict[str, Callable[..., Shape | Sequence[Shape]]] = {
    **dict.fromkeys(_GEMMS, torch_shapes.gemm),
    **dict.fromkeys(_GEMMS_WITH_AN_ADDEND, torch_shapes.gemm_with_addend),
    "_scaled_mm": torch_shapes.scaled_gemm,
    "_scaled_mm_v2": torch_shapes.scaled_gemm_v2,
    "_grouped_mm": torch_shapes.grouped_gemm,
    "convolution": torch_convolutions.convolution,
    "_convolution": torch_convolutions.convolution,  # as a traced module calls it
    "convolution_backward": torch_convolutions.gradients,
}
# Any other operator that multiplies matrices is counted, so that none vanishes.
_MULTIPLIES = re.compile(r".*(_mm|mm$|mv$|matmul|linear$|convolution|conv_|conv\dd|rnn|lstm|gru).*")
# These want one type for all their tensors, even before they come apart.
_FOLLOWS_AUTOCAST = re.compile(
    r"_?convolution(_backward)?|conv(_transpose)?\dd|(b|add|addb|baddb)?mm|(add)?mv"
    r"|scaled_dot_product_attention"
)
_AUTOCAST = (torch.float32, torch.float16, torch.bfloat16)
_INIT_OF_AUTOCAST = torch.autocast.__init__


class _CallsBackwardError(Exception):
    pass


def record(
    model: Any, inputs: tuple[Any, ...], keywords: dict[str, Any], *, adds_backward: bool
) -> list[Shape]:
    """A model that calls `backward` itself is run again, with gradients."""
    if not adds_backward:
        with contextlib.suppress(_CallsBackwardError):
            return _record(model, inputs, keywords, has_gradients=False)
    with torch.inference_mode(False):
        return _record(model, inputs, keywords, has_gradients=True)


def _record(
    model: Any, inputs: tuple[Any, ...], keywords: dict[str, Any], *, has_gradients: bool
) -> list[Shape]:
    """Tensors on the meta device have sizes and strides, but no memory."""
    inputs, keywords = tree_map_only(torch.Tensor, _without_data, (inputs, keywords))
    stand_in = _copy_without_data(model)
    autocast = _Autocast()
    recorder = _Recorder(autocast)
    if not has_gradients:  # the fused kernels have none
        torch_experts.record_experts(stand_in, recorder.shapes.append)
    with (
        torch_training.with_gradients(recorder.skip_attention)
        if has_gradients
        else torch.inference_mode(),
        torch.device("meta"),
        mock.patch.object(torch.autocast, "__init__", _start_autocast),
        autocast,
        recorder,
    ):
        outputs = stand_in(*inputs, **keywords)
        if has_gradients and not autocast.has_seen_backward:
            torch_training.run_backward(outputs)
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
    """Autograd passes this on from the weights to their views, but not inside another operator."""
    view.requires_grad_(view.is_floating_point())


class _Autocast(TorchFunctionMode):  # type: ignore[misc]
    """PyTorch's autocast passes over the meta device, and a dispatch mode can't see its state."""

    dtype: Any = None
    has_seen_backward = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in torch_training.STARTS_OF_BACKWARD:
            if torch.is_inference_mode_enabled():
                raise _CallsBackwardError
            self.has_seen_backward = True
        enabled = filter(torch.is_autocast_enabled, ("cuda", "cpu"))
        self.dtype = next(map(torch.get_autocast_dtype, enabled), None)
        if _FOLLOWS_AUTOCAST.fullmatch(func.__name__):  # autograd runs before a dispatch mode
            args, kwargs = self.cast((args, kwargs))
        return func(*args, **(kwargs or {}))

    def cast(self, args: Any) -> Any:
        """Autograd saves tensors before this cast, so a gradient's operands need it again."""
        types = {each.dtype for each in tree_leaves(args) if isinstance(each, torch.Tensor)}
        is_backward = torch._C._current_autograd_node() is not None
        narrow = [each for each in _AUTOCAST[1:] if each in types] if is_backward else [self.dtype]
        if not any(narrow):
            return args
        return tree_map_only(
            torch.Tensor, lambda each: each.to(narrow[0]) if each.dtype in _AUTOCAST else each, args
        )


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, autocast: _Autocast) -> None:
        super().__init__()
        self._autocast = autocast
        self._is_inside_another = False
        self.shapes: list[Shape] = []
        self.skipped = Skipped()

    def skip_attention(self, result: Any) -> Any:
        self.skipped.add("fused attention, which runs on kernels of its own")
        return result

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # An operator that works in place ends in an underscore.
        kwargs, name = kwargs or {}, func.overloadpacket.__name__.removesuffix("_")
        if _FOLLOWS_AUTOCAST.fullmatch(name):
            args = self._autocast.cast(args)
        if "attention" in name:
            return self.skip_attention(func(*args, **kwargs))
        if name not in _READERS:
            # `linear`, `matmul` and `conv2d` come apart into those.
            with self, mock.patch.object(self, "_is_inside_another", new=True):
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
            if _MULTIPLIES.fullmatch(name) and not name.startswith("upsample"):
                self.skipped.add(f"{name}, which is not a plain GEMM or convolution")
            result = func(*args, **kwargs)
            is_view = func.is_view and name != "detach" and torch.is_inference_mode_enabled()
            if is_view and self._is_inside_another and args[0].requires_grad:
                tree_map_only(torch.Tensor, _require_a_gradient, result)
            return result
        if name == "_grouped_mm" and args[0].dtype in (torch.float16, torch.float32):
            func = functools.partial(torch_experts.grouped_mm_in_any_type, func)
        result = torch_convolutions.as_on_a_gpu(func(*args, **kwargs), name, args)
        if name == "_addmm_activation":
            kwargs = {"use_gelu": False, **kwargs}
        try:
            self.shapes += tree_leaves(_READERS[name](result, *args, **kwargs))
        except (SkipError, CkGenError) as error:
            self.skipped.add(str(error))
        return result

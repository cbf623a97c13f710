"""Register the ops with PyTorch, so that torch.compile, autograd and autocast know them."""

import functools
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from . import _conv_gradients, _convolutions, _gemms, _gradients, _grouped, _moe, _transposed
from ._library import NAME, UnservedError
from ._plans import Op, run

fallbacks: Counter[str] = Counter()
"""By their cause, the gradients, switched layers and calls of max-autotune that PyTorch ran."""

_FUSED = 'str epilogue="", Tensor[]? ds=None, float[]? state=None'
_SETTINGS_OF_A_GRADIENT = (
    "int[] stride, int[] padding, int[] dilation, int groups, "
    "bool channels_last, bool deterministic, bool falls_back=False"
)
_CAST_BY_AUTOCAST = (torch.float32, torch.float16, torch.bfloat16)
_library = torch.library.Library(NAME, "DEF")

LINEAR = Op(_gemms.linear_output, _gemms.linear_problems)
MM, BMM = (Op(functools.partial(_gemms.product_output, n), _gemms.product_problems) for n in (2, 3))
SCALED_MM = Op(_gemms.scaled_output, _gemms.scaled_problems)
CONVS = {
    axes: Op(functools.partial(_convolutions.conv_output, axes), _convolutions.conv_problems)
    for axes in (1, 2, 3)
}
BWD_DATA = Op(_conv_gradients.data_output, _conv_gradients.data_problems)


def _register(
    name: str,
    schema: str,
    op: Op,
    gradient: _gradients.Gradient | None,
    own_of_pytorch: Callable[..., Any] | None = None,
) -> Any:
    """If the argument `falls_back` is set, PyTorch's own op gets an unserved call up to there."""
    _library.define(f"{name}({schema}) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
    overload = getattr(getattr(torch.ops, NAME), name).default
    names = [argument.name for argument in overload._schema.arguments]
    flag = names.index("falls_back") if own_of_pytorch else len(names)

    def kernel(*arguments: Any) -> Any:
        try:
            return run(op, arguments)
        except UnservedError as error:
            if not (own_of_pytorch and any(arguments[flag : flag + 1])):
                raise
            fallbacks[str(error)] += 1
        result, promised = own_of_pytorch(*arguments[:flag]), op.output(*arguments)
        return result if result.stride() == promised.stride() else promised.copy_(result)

    for key, device in (("CUDA", "cuda"), ("CPU", "cpu")):
        _library.impl(name, kernel, key)
        if gradient:
            _library.impl(name, functools.partial(_autocast, overload, device), f"Autocast{key}")
    torch.library.register_fake(overload, op.output, lib=_library)
    _library.impl(name, _gradients.autograd_kernel(overload, gradient), "Autograd")
    return overload


def _autocast(overload: Any, device: str, *arguments: Any) -> Any:
    cast = [as_autocast(each, device) for each in arguments]
    with torch.autocast(device, enabled=False):
        return overload(*cast)


def as_autocast(argument: Any, device: str) -> Any:
    is_cast = isinstance(argument, torch.Tensor) and argument.dtype in _CAST_BY_AUTOCAST
    if is_cast and torch.is_autocast_enabled(device):
        return argument.to(torch.get_autocast_dtype(device))
    return argument


linear = _register(
    "linear",
    f"Tensor input, Tensor weight, Tensor? bias=None, bool falls_back=False, {_FUSED}",
    LINEAR,
    _gradients.of_linear,
    torch.nn.functional.linear,
)
mm, bmm = (
    _register(
        name,
        f"Tensor input, Tensor mat2, ScalarType? out_dtype=None, {_FUSED}",
        op,
        _gradients.of_product,
    )
    for name, op in (("mm", MM), ("bmm", BMM))
)
_register(
    "matmul",
    "Tensor input, Tensor mat2, bool falls_back=False",
    Op(_gemms.matmul_output, _gemms.matmul_problems),
    _gradients.of_product,
    torch.matmul,
)
scaled_mm = _register(
    "scaled_mm",
    "Tensor input, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? bias=None, "
    'ScalarType? out_dtype=None, bool preshuffled=False, str epilogue=""',
    SCALED_MM,
    gradient=None,
)
grouped_mm = _register(
    "grouped_mm",
    "Tensor input, Tensor mat2, Tensor offs, ScalarType? out_dtype=None, bool falls_back=False",
    Op(_grouped.grouped_output, _grouped.grouped_problems),
    _gradients.of_grouped,
    _grouped.of_pytorch,
)
moe = _register(
    "moe",
    "Tensor input, Tensor gate_up, Tensor down, Tensor topk_ids, Tensor topk_weights, "
    "Tensor? gate_up_scales, Tensor? down_scales, int model_dim, int inter_dim, str words",
    Op(_moe.moe_output, _moe.moe_problems),
    gradient=None,
)
convs = {
    axes: _register(
        f"conv{axes}d",
        f"Tensor input, Tensor weight, Tensor? bias, int[{axes}] stride, int[{axes}] padding, "
        f"int[{axes}] dilation, int groups, bool falls_back=False, {_FUSED}",
        op,
        _gradients.of_conv,
        getattr(torch, f"conv{axes}d"),
    )
    for axes, op in CONVS.items()
}
_register(
    "conv_bwd_data",
    f"Tensor grad, Tensor weight, SymInt[] image, {_SETTINGS_OF_A_GRADIENT}",
    BWD_DATA,
    _gradients.of_bwd_data,
    _conv_gradients.data_of_pytorch,
)
_register(
    "conv_bwd_weight",
    f"Tensor grad, Tensor input, SymInt[] filter, {_SETTINGS_OF_A_GRADIENT}",
    Op(_conv_gradients.weight_output, _conv_gradients.weight_problems),
    _gradients.of_bwd_weight,
    _conv_gradients.weight_of_pytorch,
)

# As an op of its own, it also works out its sizes after `torch.jit.trace`.
_library.define(
    "conv_transpose(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
    "int[] output_padding, int[] dilation, int groups, bool falls_back=False) -> Tensor",
    tags=[torch.Tag.pt2_compliant_tag],
)
_library.impl("conv_transpose", _transposed.conv_transpose, "CompositeImplicitAutograd")
conv_transpose = getattr(torch.ops, NAME).conv_transpose.default

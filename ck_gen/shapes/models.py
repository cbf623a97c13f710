"""The problem sizes of a PyTorch model."""

import importlib.util
from typing import Any

from ck_gen.errors import CkGenError, UsageError
from ck_gen.problems.shape import Shape, merged


def shapes_of(model: Any, /, *inputs: Any, **keywords: Any) -> list[Shape]:
    """The GEMMs and convolutions of `model(*inputs, **keywords)`. It computes nothing."""
    return _shapes(model, inputs, keywords, adds_backward=False)


def training_shapes_of(model: Any, /, *inputs: Any, **keywords: Any) -> list[Shape]:
    """Those of `shapes_of`, and then those of the backward pass from the model's outputs."""
    return _shapes(model, inputs, keywords, adds_backward=True)


def _shapes(
    model: Any, inputs: tuple[Any, ...], keywords: dict[str, Any], *, adds_backward: bool
) -> list[Shape]:
    if not importlib.util.find_spec("torch"):
        raise CkGenError("shapes_of needs PyTorch")
    if not hasattr(model, "named_parameters"):
        raise UsageError(f"shapes_of takes a torch.nn.Module, not a {type(model).__name__}")

    from ck_gen.shapes.torch_calls import record

    try:
        return merged(record(model, inputs, keywords, adds_backward=adds_backward))
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise CkGenError(
            f"the model doesn't run on these inputs' sizes alone: {cause}; leave out inputs whose "
            "values it looks at, such as a mask, or take the shapes from a log"
        ) from error

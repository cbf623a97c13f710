"""Where a call runs: on the GPU that has its tensors, or for CPU tensors on ck-gen's emulator."""

import ctypes
from collections.abc import Sequence
from ctypes import c_size_t, c_void_p
from typing import Any

import torch

from ._library import NAME, Call, Choice, UnservedError

_PROCESS = ctypes.CDLL(None)
_ALIGNMENT_OF_HIP = 256
_BY_ADDRESS = 4  # hipMemcpyDefault


class Gpu:
    def __init__(self, index: int) -> None:
        self._index = index
        # Inductor's code asks these too. The public functions take longer than the launch.
        self._current_stream = torch._C._cuda_getCurrentRawStream
        self._current_device = torch._C._cuda_getDevice

    def choose(self, call: Call) -> Choice:
        with torch.cuda.device(self._index):
            return call.choose()

    def launch(
        self, function: Any, call: Any, places: Sequence[int], tensors: Sequence[Any], stream: int
    ) -> Any:
        """`call` is a struct as words, of which these get the addresses. Returns a status."""
        for place, tensor in zip(places, tensors):  # noqa: B905 (a keyword would slow it down)
            call[place] = tensor.data_ptr()
        call[stream] = self._current_stream(self._index)
        if self._current_device() == self._index:
            return function(call)
        with torch.cuda.device(self._index):
            return function(call)


class Emulator:
    """It has a memory of its own, so each tensor is copied there, and the output back."""

    def choose(self, call: Call) -> Choice:
        return call.choose()

    def launch(
        self, function: Any, call: Any, places: Sequence[int], tensors: Sequence[Any], stream: int
    ) -> Any:
        """The output is the first tensor."""
        allocations = []
        for place, tensor in zip(places, tensors, strict=False):
            # The copy is as misaligned as the tensor, so that the launcher chooses as on a GPU.
            allocation, offset = c_void_p(), tensor.data_ptr() % _ALIGNMENT_OF_HIP
            _PROCESS.hipMalloc(ctypes.byref(allocation), c_size_t(offset + _span(tensor)))
            allocations.append(allocation)
            call[place] = (allocation.value or 0) + offset
            _copy(call[place], tensor.data_ptr(), _span(tensor))
        status = function(call)
        _copy(tensors[0].data_ptr(), call[places[0]], _span(tensors[0]))
        for allocation in allocations:
            _PROCESS.hipFree(allocation)
        return status


def runner_for(device: Any) -> Gpu | Emulator:
    if device.type == "cuda" and torch.version.hip:
        return Gpu(device.index)
    if device.type == "cpu" and hasattr(_PROCESS, "ck_gen_emulator_repeat"):
        return Emulator()
    raise UnservedError(
        f"{NAME} takes tensors on an AMD GPU, or on the CPU under `ck-gen emulate`, "
        f"but these are on {device}"
    )


def _span(tensor: Any) -> int:
    """The bytes from its first element to its last."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return int((sum((size - 1) * stride for size, stride in steps) + 1) * tensor.element_size())


def _copy(to: int, from_: int, size: int) -> None:
    _PROCESS.hipMemcpy(c_void_p(to), c_void_p(from_), c_size_t(size), _BY_ADDRESS)

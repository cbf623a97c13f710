"""Run an op. What follows from the sizes, strides and types of its tensors is worked out once."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from ._devices import runner_for
from ._library import OK, Choice, UnservedError, function
from ._problems import Problem

_WORD = ctypes.sizeof(ctypes.c_uint64)
_WIDEST_ACCESS = 16
_MOST_PLANS = 1 << 14


class Op(NamedTuple):
    output: Callable[..., Any]
    """Takes the op's arguments, checks them, and returns its output, unwritten."""
    problems: Callable[..., Iterator[Problem]]
    """Takes that output and the arguments."""


class Plan:
    def __init__(self, problem: Problem, output: Any) -> None:
        call, struct = problem.call, type(problem.call)
        self._runner = runner_for(output.device)
        self.choice = self._runner.choose(call)
        call.workspace_bytes = self.choice.workspace_bytes
        self._call, self._function = call, function(call.op)
        self._copy = (ctypes.c_uint64 * (ctypes.sizeof(call) // _WORD)).from_buffer_copy
        offsets = (
            struct.c.offset,
            *(each.offset for each in problem.inputs),
            struct.workspace.offset,
        )
        self._places = [offset // _WORD for offset in offsets]
        self._stream = struct.stream.offset // _WORD
        inputs = enumerate(problem.inputs, start=1)
        self._copies = [(place, each.arrange) for place, each in inputs if each.arrange]
        self._stage = problem.stage
        self.new_output = functools.partial(
            output.new_empty(0).new_empty_strided, output.shape, output.stride()
        )

    def launch(self, output: Any, inputs: list[Any]) -> None:
        tensors = [self._stage(output) if self._stage else output, *inputs]
        for place, arrange in self._copies:
            tensors[place] = arrange(tensors[place])
        if size := self.choice.workspace_bytes:
            # PyTorch's allocator hands it out again only in this stream, and so after the kernels.
            tensors.append(output.new_empty(size, dtype=torch.uint8))
        # Each call fills in a copy of the struct, as other threads may have the same plan.
        call = self._copy(self._call)
        status = self._runner.launch(self._function, call, self._places, tensors, self._stream)
        if status.code != OK:
            raise status.error()
        if self._stage:
            output.copy_(tensors[0])


_plans: dict[tuple[Any, ...], Plan | str] = {}
"""A text says why a call is unserved."""
_recordings: dict[object, list[Choice]] = {}


@contextlib.contextmanager
def recording() -> Iterator[list[Choice]]:
    """Gives a list, to which each call within the block adds its choice for aligned tensors."""
    own = object()
    try:
        yield _recordings.setdefault(own, [])
    finally:
        del _recordings[own]


def run(op: Op, arguments: Sequence[Any], output: Any = None) -> Any:
    """A given `output` must be like the op's own."""
    key: list[Any] = [op]
    inputs: list[Any] = []
    _take_apart(arguments, key, inputs)
    plan = _plans.get(frozen := tuple(key))
    if plan is None:
        empty = op.output(*arguments)
        if empty.numel() == 0:
            return empty
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        plan = _plans[frozen] = plan_for(op, arguments, empty)
    if isinstance(plan, str):
        raise UnservedError(plan)

    if output is None:
        output = plan.new_output()
    try:
        plan.launch(output, inputs)
    except UnservedError:
        # The plan is for aligned tensors. Where no other instance takes these, copies will do.
        if not any(map(_is_misaligned, inputs)):
            raise
        return run(op, list(map(_aligned, arguments)), output)
    if _recordings:
        for choices in list(_recordings.values()):
            choices.append(plan.choice)
    return output


def plan_for(op: Op, arguments: Sequence[Any], output: Any) -> Plan | str:
    """For the first of the op's problems that is served, or else why none is."""
    inputs: list[Any] = []
    _take_apart(arguments, [], inputs)
    if other := next((each.device for each in inputs if each.device != output.device), None):
        raise RuntimeError(f"the tensors must be on one device, not on {output.device} and {other}")
    if not all(each.numel() for each in inputs):
        return "no instance takes an empty input for an output that isn't empty"
    causes = []
    try:
        for problem in op.problems(output, *arguments):
            try:
                return Plan(problem, output)
            except UnservedError as error:
                causes.append(str(error))
    except UnservedError as error:
        causes.append(str(error))
    # A layout that the package lacks is the cause only if it lacks each.
    return min(causes, key=lambda cause: UnservedError(cause).lacks_signature)


def _take_apart(arguments: Sequence[Any], key: list[Any], tensors: list[Any]) -> None:
    for each in arguments:
        if isinstance(each, torch.Tensor):
            key += each.shape, each.stride(), each.dtype, each.device
            tensors.append(each)
        elif type(each) is list:
            key.append(len(each))
            _take_apart(each, key, tensors)
        else:
            key.append(each)


def _is_misaligned(tensor: Any) -> bool:
    return bool(tensor.data_ptr() % _WIDEST_ACCESS)


def _aligned(argument: Any) -> Any:
    if type(argument) is list:
        return list(map(_aligned, argument))
    is_misaligned = isinstance(argument, torch.Tensor) and _is_misaligned(argument)
    return argument.clone() if is_misaligned else argument

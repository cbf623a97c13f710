"""The functions that Inductor calls for ops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from ._data import DamagedPackageError, clear_caches, op_rows
from ._op import Op
from ._prebuilt import form_of, note_on_hip, why_not_with_these_settings
from ._problem import Problem, UnreadableProblemError, current_problem

T = TypeVar("T", bound=Op)


class OpList(Generic[T]):
    """A function that returns new ops in a new list, in the order of their ids.

    Inductor gets only those that suit its problem. Any other caller gets all.
    """

    def __init__(
        self, name: str, op_class: type[T], why_none: Callable[[Problem], str | None]
    ) -> None:
        self._name = name
        self._op_class = op_class
        self._why_none = why_none

    def __call__(self) -> list[T]:
        ops = [self._op_class(*row) for row in op_rows(self._name)]
        try:
            problem = current_problem()
        except UnreadableProblemError as error:
            _log().warning("no ops: this PyTorch asks in a way that ck-gen doesn't know: %s", error)
            return []
        if problem is None:
            return ops
        of_settings = why_not_with_these_settings()
        for note in filter(None, (note_on_hip(), of_settings)):
            _warn_once(note)
        try:
            reason = of_settings or self._why_none(problem)
            if not reason and ops and ops[0].prebuilt is not None:
                form = form_of(problem)
                ops = [op for op in ops if form in (op.prebuilt or ())]
                reason = None if ops else f"none is prebuilt in the form '{form}'"
            suitable = [] if reason else [each for op in ops for each in op.variants_for(problem)]
        except DamagedPackageError:
            raise
        except RuntimeError as error:  # PyTorch can't guard a size that depends on data
            reason, suitable = str(error), []
        # Inductor drops the ops of other types itself.
        if not any(op.a_element_dtype == problem.inputs[0].ck_type for op in suitable):
            _log().info("no ops, as %s: %s", reason or _lack_in(ops, problem), problem)
        return suitable

    def cache_clear(self) -> None:
        clear_caches()


def _lack_in(ops: Sequence[Op], problem: Problem) -> str:
    dtype = problem.inputs[0].ck_type
    layouts = sorted({f"{op.a_layout}/{op.b_layout}" for op in ops if op.a_element_dtype == dtype})
    if not layouts:
        return f"the wheel has none of this kind for {dtype}"
    return (
        f"those for {dtype} have the layouts {', '.join(layouts)}, and none takes this layout "
        "with these sizes (none takes more than 2 GB)"
    )


@functools.lru_cache(None)
def _warn_once(message: str) -> None:
    _log().warning("%s", message)


def _log() -> Any:
    import logging  # slow to import, but Inductor has done so already

    return logging.getLogger("ck4inductor")

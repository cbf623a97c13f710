"""A wheel with prebuilt ops offers only those, as any other would take minutes to compile."""

from __future__ import annotations

import sys

from ._data import gpu_facts
from ._problem import Problem

# Whoever sets these wants to see the kernel being compiled.
_ABOUT_COMPILING = ("save_temps", "print_kernel_resource_usage")


def form_of(problem: Problem) -> str:
    """How Inductor renders an op for it. Only the names in ck_gen.inductor.forms are prebuilt."""
    _, _, *others = problem.inputs
    output = problem.output
    if len(output.size) > 4:
        return "3D"
    steps = []
    if len(others) >= 2:
        scales = others[:2]
        if all(length == 1 for scale in scales for length in scale.size):
            steps.append("tensorwise")
        elif all(scale.dtype == "torch.float32" for scale in scales):
            steps.append("rowwise")
        else:
            steps.append("scales of another type")
    if len(others) % 2 == 1:
        is_usual = (others[-1].layout, others[-1].dtype) == ("Row", output.dtype)
        steps.append("bias" if is_usual else "a bias of another layout or type")
    return "+".join(steps) or "plain"


def why_not_with_these_settings() -> str | None:
    config = sys.modules.get("torch._inductor.config")
    if not (config and gpu_facts()["prebuilt_with_hip"]):
        return None
    changed = [name for name in _ABOUT_COMPILING if getattr(config.rocm, name, False)]
    if config.rocm.compile_opt_level not in ("-O2", "-O3"):
        changed.append("compile_opt_level")
    return (
        f"CK is not used, as its ops were prebuilt without your rocm.{changed[0]}"
        if changed
        else None
    )


def note_on_hip() -> str | None:
    """PyTorch's HIP is usually also that of its compiler, by which the header decides."""
    ours = gpu_facts()["prebuilt_with_hip"]
    theirs = ours and sys.modules["torch"].version.hip
    if not theirs or theirs.startswith(f"{ours}."):
        return None
    return (
        f"the ops were prebuilt with HIP {ours}, and this PyTorch has {theirs}; "
        f"unless ROCM_HOME has HIP {ours}, Inductor compiles each op again, which takes minutes"
    )

"""Drives real Inductor on a CPU build of PyTorch, up to the call of the compiler.

`python -m tools.inductor_driver` reads requests as JSON and answers in JSON. It runs in a process
of its own, so that `PYTHONPATH` decides which `ck4inductor` PyTorch imports.
"""

import json
import sys
from types import SimpleNamespace
from unittest import mock

import torch
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import config, ir
from torch._inductor.codegen.rocm.ck_conv_template import CKGroupedConvFwdTemplate
from torch._inductor.codegen.rocm.ck_universal_gemm_template import CKGemmTemplate
from torch._inductor.codegen.rocm.compile_command import rocm_compile_command
from torch._inductor.graph import GraphLowering
from torch._inductor.virtualized import V
from torch.fx.experimental.proxy_tensor import make_fx

from tools.support.toolchain import ROCM

DEVICE = torch.device("cuda", 0)
DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f8": torch.float8_e4m3fnuz,
}
MI300 = SimpleNamespace(
    name="AMD Instinct MI300X",
    gcnArchName="gfx942:sramecc+:xnack-",
    major=9,
    minor=4,
    multi_processor_count=304,
    warp_size=64,
    total_memory=192 << 30,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
)


def layout(dtype, size, order=None):
    """`order` lists the dimensions from the outermost in memory."""
    strides = torch.empty_permuted(size, order or tuple(range(len(size))), device="meta").stride()
    return ir.FixedLayout(DEVICE, DTYPES[dtype], list(size), list(strides))


def buffers(*layouts):
    inputs = [ir.InputBuffer(name=f"in{index}", layout=one) for index, one in enumerate(layouts)]
    V.graph.name_to_buffer.update({buffer.name: buffer for buffer in inputs})
    return inputs


def template_for(kind, dtype, order, size=None, out=None):
    if kind == "conv":
        order = (0, 2, 3, 1) if order == "nhwc" else None
        x, w, y = (
            layout(dtype, s, order) for s in [(8, 64, 56, 56), (128, 64, 3, 3), (8, 128, 56, 56)]
        )
        geometry = {"stride": (1, 1), "padding": (1, 1), "dilation": (1, 1), "groups": 1}
        return CKGroupedConvFwdTemplate(buffers(x, w), y, **geometry, n_spatial_dimensions=2)
    m, n, k = size
    batch = (4,) if kind == "bmm" else ()
    transposed = (0, 2, 1) if batch else (1, 0)
    inputs = [
        layout(dtype, (*batch, *shape), transposed if letter == "c" else None)
        for shape, letter in zip([(m, k), (k, n)], order, strict=True)
    ]
    inputs += {
        "addmm": [layout(dtype, (n,))],
        "tensorwise": [layout("f32", (1, 1))] * 2,
        "rowwise": [ir.FixedLayout(DEVICE, torch.float32, [m, 1], [1, 0]), layout("f32", (1, n))],
    }.get(kind, [])
    result = layout(out or dtype, (*batch, m, n))
    return CKGemmTemplate(buffers(*inputs), result, alpha=1, beta=int(kind == "addmm"))


def candidates(case):
    ops = [getattr(found, "op", found) for found in template_for(**case).gen_ops()]
    return [{**dict(op.dict_items()), "provenance": getattr(op, "provenance", None)} for op in ops]


def count(case):
    return len(template_for(**case).gen_ops())


def source(case, index, file):
    """Write the source of one candidate, and return Inductor's command to compile it."""
    template = template_for(**case)
    found = template.gen_ops()[index]
    keywords = found._asdict() if hasattr(found, "kBatch") else {"op": found}
    with open(file, "w") as stream:  # noqa: PTH123
        stream.write(template.generate(**keywords).bmreq.source_code)
    return rocm_compile_command([file], f"{file}.so", "so")


class ReachedAutotuner(BaseException):
    pass


def autotune(kind):
    """The names of the choices that `torch.compile` hands to the autotuner."""
    from torch._inductor.select_algorithm import AlgorithmSelectorCache
    from torch._subclasses.fake_tensor import FakeTensorMode

    function, *sizes = {
        "mm": (torch.mm, (512, 1024), (1024, 256)),
        "bmm": (torch.bmm, (4, 512, 1024), (4, 1024, 256)),
        "conv": (torch.nn.functional.conv2d, (8, 64, 56, 56), (128, 64, 3, 3)),
    }[kind]

    def stop(self, name, choices, *arguments, **keywords):
        raise ReachedAutotuner([choice.name for choice in choices])

    settings = {
        "max_autotune_gemm_backends": "ATEN,CK",
        "max_autotune_conv_backends": "ATEN,CK",
        "layout_optimization": False,
        "pattern_matcher": False,
        "use_joint_graph_passes": False,
        "force_disable_caches": True,
        "rocm.ck_max_profiling_configs": 4,
    }
    with (
        config.patch(settings),
        mock.patch.object(torch.version, "hip", "6.4.0"),
        mock.patch.object(AlgorithmSelectorCache, "__call__", stop),
        mock.patch(
            "torch._C._conv_determine_backend_memory_format", lambda *_: torch.contiguous_format
        ),
        mock.patch("torch._C._select_conv_backend"),
        mock.patch.object(CudaInterface, "get_device_properties", lambda *_: MI300),
        FakeTensorMode(),
    ):
        tensors = [torch.empty(size, dtype=torch.float16, device=DEVICE) for size in sizes]
        try:
            torch.compile(lambda a, b: function(a, b), mode="max-autotune", dynamic=False)(*tensors)
        except ReachedAutotuner as reached:
            return reached.args[0]
    return []


def main():
    config.rocm.arch = ["gfx942"]
    config.rocm.rocm_home = str(ROCM)
    answers = []
    with mock.patch("torch.cuda.get_device_properties", return_value=MI300):
        for name, *arguments in json.load(sys.stdin):
            if name == "autotune":
                answers.append(autotune(*arguments))
                continue
            with V.set_graph_handler(GraphLowering(make_fx(lambda: ())())):
                answers.append(
                    {f.__name__: f for f in (candidates, count, source)}[name](*arguments)
                )
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()

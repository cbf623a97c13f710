"""Drives real Inductor on a CPU build of PyTorch, up to the call of the compiler.

`python -m tools.inductor_driver` reads requests as JSON and answers in JSON. It runs in a process
of its own, so that `PYTHONPATH` decides which `ck4inductor` PyTorch imports.
"""

import contextlib
import json
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy
import sympy
import torch
from torch._dynamo.device_interface import CudaInterface
from torch._guards import TracingContext
from torch._inductor import compile_fx, config, ir
from torch._inductor.codecache import ROCmCodeCache
from torch._inductor.codegen.rocm.ck_conv_template import CKGroupedConvFwdTemplate
from torch._inductor.codegen.rocm.ck_universal_gemm_template import CKGemmTemplate
from torch._inductor.codegen.rocm.compile_command import rocm_compile_command
from torch._inductor.graph import GraphLowering
from torch._inductor.select_algorithm import AlgorithmSelectorCache
from torch._inductor.virtualized import V
from torch._subclasses.fake_tensor import FakeTensorMode, unset_fake_temporarily
from torch.fx.experimental.proxy_tensor import make_fx

from tools.support.toolchain import INDUCTOR_ARCH, ROCM

DEVICE = torch.device("cuda", 0)
DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f8": torch.float8_e4m3fnuz,
    "f8_ocp": torch.float8_e4m3fn,
}
SETTINGS = {
    "max_autotune_gemm_backends": "ATEN,CK",
    "max_autotune_conv_backends": "ATEN,CK",
    "layout_optimization": False,
    "pattern_matcher": False,
    "use_joint_graph_passes": False,  # PyTorch 2.9 lacks this one
    "force_disable_caches": True,
}
MI300 = SimpleNamespace(
    name="AMD Instinct MI300X",
    gcnArchName=f"{INDUCTOR_ARCH}:sramecc+:xnack-",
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
        "rowwise": [layout("f32", (m, 1)), layout("f32", (1, n))],
    }.get(kind, [])
    result = layout(out or dtype, (*batch, m, n))
    V.graph.constants |= dict.fromkeys(["in2", "in3"] if kind == "tensorwise" else [])
    return CKGemmTemplate(buffers(*inputs), result, alpha=1, beta=int(kind == "addmm"))


def candidates(case):
    ops = [getattr(found, "op", found) for found in template_for(**case).gen_ops()]
    return [{**dict(op.dict_items()), "provenance": getattr(op, "provenance", None)} for op in ops]


def count(case):
    return len(template_for(**case).gen_ops())


def compilations(cases):
    """The command for each distinct source that autotuning these cases compiles."""
    sources = {}
    for case in cases:
        template = template_for(**case)
        for op, parts in template.gen_ops():
            if (op.name(), parts) not in sources:
                choice = template.generate(op=op, kBatch=parts)
                sources[op.name(), parts] = choice.bmreq.source_code
    return dict.fromkeys(sources.values(), rocm_compile_command(["k.cpp"], "k.so", "so"))


_last_shape_env = None


class ReachedAutotuner(BaseException):
    pass


def _scaled_mm(a, b, scale_a, scale_b, bias=None, *, out):
    return torch._scaled_mm(a, b, scale_a, scale_b, bias, out_dtype=DTYPES[out])


def _scaled_mm_in_f64(a, b, scale_a, scale_b, bias=0, *, out):
    return a @ b * scale_a * scale_b + bias


FUNCTIONS = {
    "mm": torch.mm,
    "bmm": torch.bmm,
    "addmm": torch.addmm,
    "scaled_mm": _scaled_mm,
    "conv": torch.nn.functional.conv2d,
    "conv3d": torch.nn.functional.conv3d,
    "conv_transpose": torch.nn.functional.conv_transpose2d,
}


def reach_autotuner(case, settings):
    """The choices, the input nodes and the output's layout that `torch.compile` comes to."""
    keywords = dict(case["keywords"])
    if parts := keywords.pop("split_k", None):
        settings = {**settings, "rocm.kBatch_sweep": [parts]}
    function = FUNCTIONS[case["op"]]

    def users_function(*tensors):
        starts = [each.get("start") for each in case["tensors"]]
        sliced = [
            torch.ops.aten.slice(x, 0, n) if n else x for x, n in zip(tensors, starts, strict=True)
        ]
        return function(*sliced, **keywords)

    def stop(self, name, choices, input_nodes, layout, *arguments, **options):
        global _last_shape_env
        _last_shape_env = V.graph.sizevars.shape_env
        raise ReachedAutotuner([c for c in choices if "ck_" in c.name], input_nodes, layout)

    def memory_format(x, *_):
        return torch._prims_common.suggest_memory_format(x)

    def with_own_fakes(graph, inputs, *arguments, real=compile_fx.compile_fx, **options):
        """PyTorch 2.9 refuses inputs of another fake mode than the compiler's own."""
        own = TracingContext.get().fake_mode
        with unset_fake_temporarily():
            inputs = [own.from_tensor(x) if is_foreign(x, own) else x for x in inputs]
            return real(graph, inputs, *arguments, **options)

    def is_foreign(x, mode):
        return getattr(x, "fake_mode", mode) is not mode

    torch._dynamo.reset()
    with (
        config.patch({k: v for k, v in SETTINGS.items() if hasattr(config, k)} | settings),
        mock.patch.object(torch.version, "hip", "6.4.0"),
        mock.patch.object(AlgorithmSelectorCache, "__call__", stop),
        mock.patch("torch._C._conv_determine_backend_memory_format", memory_format),
        mock.patch.object(compile_fx, "compile_fx", with_own_fakes),
        mock.patch("torch._C._select_conv_backend"),
        # On a GPU, PyTorch refuses an fp8 product with an odd N before Inductor sees it.
        mock.patch("torch._meta_registrations.device_hint", lambda tensor: "meta"),
        mock.patch.object(CudaInterface, "get_device_properties", lambda *_: MI300),
        FakeTensorMode(),
    ):
        tensors = [
            torch.empty_strided(t["size"], t["stride"], dtype=DTYPES[t["dtype"]], device=DEVICE)
            for t in case["tensors"]
        ]
        for tensor, fields in zip(tensors, case["tensors"], strict=True):
            if fields.get("is_dynamic"):
                torch._dynamo.mark_dynamic(tensor, 0)
        compiled = torch.compile(users_function, mode="max-autotune")
        try:
            compiled(*tensors)
        except ReachedAutotuner as reached:
            return reached.args
    raise AssertionError("torch.compile never reached the autotuner")


def autotune(case):
    """The names of the CK choices that the autotuner gets, if it may try four."""
    choices, _, _ = reach_autotuner(case, {"rocm.ck_max_profiling_configs": 4})
    return [choice.name for choice in choices]


_taken = set()


def _soonest_compiled(ops):
    """One that an earlier case took, which likely has the same source, or else a small one."""

    def cost(found):
        op = getattr(found, "op", found)
        is_scalar = "scalar" in (op.provenance[2] or "")
        is_late = not op.block_gemm_pipeline_version.endswith("v1")
        return (
            op.provenance not in _taken,
            is_scalar,
            is_late,
            op.m_per_block * op.n_per_block,
        )

    chosen = sorted(ops, key=cost)[:1]
    _taken.update(getattr(found, "op", found).provenance for found in chosen)
    return chosen


def prepare(case, folder):
    """Lower a case, and write what running one candidate needs. None if it has no candidate."""

    def one_op(all_ops, template):
        # A graph of fake tensors can hold no real constant, so such an input passes for one.
        inputs = zip(template.input_nodes, case["tensors"], strict=False)
        constants = {node.get_name(): node for node, fields in inputs if fields.get("is_constant")}
        with mock.patch.dict(V.graph.constants, constants):
            return _soonest_compiled(all_ops(template))

    settings = case.get("settings", {})
    with config.patch(settings):
        command = rocm_compile_command(["k.cpp"], "k.so", "so")
    with contextlib.ExitStack() as patches:
        for template in (CKGemmTemplate, CKGroupedConvFwdTemplate):
            gen_ops = lambda self, all_ops=template.gen_ops: one_op(all_ops, self)  # noqa: E731
            patches.enter_context(mock.patch.object(template, "gen_ops", gen_ops))
        choices, nodes, output = reach_autotuner(
            case, {"rocm.ck_max_profiling_configs": None} | settings
        )
    if not choices:
        return None
    (choice,) = choices
    Path(folder, "request").write_bytes(pickle.dumps(choice.bmreq))
    inputs = [
        _random_input(node.get_layout(), Path(folder, f"input{i}")) for i, node in enumerate(nodes)
    ]
    keywords = {name: value for name, value in case["keywords"].items() if name != "split_k"}
    function = _scaled_mm_in_f64 if case["op"] == "scaled_mm" else FUNCTIONS[case["op"]]
    numpy.save(Path(folder, "expected.npy"), function(*inputs, **keywords).numpy())
    return {
        "provenance": choice.info_kwargs["op"].provenance,
        "source": choice.bmreq.source_code,
        "command": command,
        "function": choice.bmreq.kernel_name,
        "sizes": [int(size) for size in choice.bmreq.extra_args],
        # Inductor's source reads a scale for a whole tensor on the host. With a GPU that works
        # where the host can map its memory, and the emulator's can't be mapped.
        "on_host": [case["op"] == "scaled_mm" and tensor.numel() == 1 for tensor in inputs],
        "output": {
            "dtype": str(output.dtype).removeprefix("torch."),
            "stride": _hints(output.stride),
        },
    }


def precompile(folder):
    """As a subprocess of the autotuner does with a prepared request. Returns the library."""
    request = pickle.loads(Path(folder, "request").read_bytes())
    request.precompile()
    return ROCmCodeCache.compile(request.source_code, "so")[0]


def _traced_sizes():
    """By symbol. PyTorch 2.9 has them under another name."""
    name = "backed_var_to_val" if hasattr(_last_shape_env, "backed_var_to_val") else "var_to_val"
    return getattr(_last_shape_env, name)


def _hints(sizes):
    """A dynamic size has the value that it had when the function was traced."""
    return [int(sympy.sympify(size).subs(_traced_sizes())) for size in sizes]


def guards(case):
    """For each first size of the first tensor, whether the compiled function would be reused."""
    reach_autotuner(case["case"], {})
    (symbol,) = (s for s in _traced_sizes() if _last_shape_env.replace(s) == s)
    allowed = _last_shape_env.var_to_range[symbol]
    return [
        size in allowed
        and all(
            g.expr.subs(symbol, size)
            for g in _last_shape_env.guards
            if g.expr.free_symbols == {symbol}
        )
        for size in case["sizes"]
    ]


def _random_input(layout, file):
    """Writes the storage of a tensor, and returns the tensor in f64."""
    size, stride = _hints(layout.size), _hints(layout.stride)
    span = 1 + sum((length - 1) * step for length, step in zip(size, stride, strict=True))
    storage = torch.randint(-2, 3, (span,)).double()
    if span == 1:
        storage.fill_(0.5)  # a scale of zero would prove nothing
    file.write_bytes(storage.to(layout.dtype).view(torch.uint8).numpy().tobytes())
    return storage.as_strided(size, stride)


def main():
    config.rocm.arch = [INDUCTOR_ARCH]
    config.rocm.rocm_home = str(ROCM)
    torch.manual_seed(0)
    answers = []
    with mock.patch("torch.cuda.get_device_properties", return_value=MI300):
        for name, *arguments in json.load(sys.stdin):
            known = candidates, count, compilations, autotune, prepare, precompile, guards
            function = {each.__name__: each for each in known}[name]
            if function in (autotune, prepare, precompile, guards):
                answers.append(function(*arguments))
                continue
            with V.set_graph_handler(GraphLowering(make_fx(lambda: ())())):
                answers.append(function(*arguments))
    json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()

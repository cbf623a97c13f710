"""Each epilogue that ck-gen chooses links for the GPU, and computes what PyTorch does."""

import itertools

import pytest

import ck_gen
from ck_gen.ck.gpus import GPUS
from ck_gen.ck.names import DATA_TYPES, ELEMENTWISE
from ck_gen.ck.tree import find_tree
from ck_gen.derivation.epilogues import ACTIVATIONS, TYPES_IN_CK
from ck_gen.emit.cpp import config_header
from ck_gen.io.paths import OWN_INCLUDES
from tools.support.toolchain import HIPCC, host_program, run

pytestmark = pytest.mark.toolchain

SUMS, OF_COLUMN, OF_ROW, BIAS = (-7, -2, 3), 0.5, 1.5, 1
PROGRAM = """
#include <cstdio>
#include <cstring>
#include "ck/ck.hpp"
#include "ck/gen/epilogues.hpp"

template <class Op, class Out, class Sum, class... Ds>
__host__ __device__ float apply(float sum, auto... ds)
{{
    Out out;
    const float state[4]{{}}; // some have no constructor for the device
    const auto& op = reinterpret_cast<const Op&>(state);
    op(out, ck::type_convert<Sum>(sum), ck::type_convert<Ds>(float(ds))...);
    return ck::type_convert<float>(out);
}}
__global__ void on_device(float* out, float sum) {{ *out = 0 {device}; }}
int main() {{ for(float sum : {{{sums}}}) {{ {host} }} }}
"""


def call(c_op, dtypes, ds):
    arguments = ", ".join([ELEMENTWISE.full(c_op), *map(DATA_TYPES.full, dtypes)])
    return f"apply<{arguments}>({', '.join(['sum', *map(str, ds)])})"


def test_every_chosen_epilogue(pinned, tmp_path):
    import torch
    from torch.nn import functional

    activations = {
        "": lambda x: x,
        "Relu": functional.relu,
        "Gelu": functional.gelu,
        "FastGelu": lambda x: functional.gelu(x, approximate="tanh"),
        "Silu": functional.silu,
    }
    assert activations.keys() == {"", *ACTIVATIONS}
    types = ("f16", "bf16", "f32", "f8/f8/bf16", "i8/i8/f16")
    cases = [
        *itertools.product(types, ("", "rowwise"), ("", "bias"), activations),
        *itertools.product(["i8/i8/i32"], [""], ["bias"], ("", "Relu")),
    ]
    calls, expected = [], []
    for dtype, scales, bias, activation in cases:
        if steps := "+".join(filter(None, (scales, bias, activation))):
            k = ck_gen.derive(
                family="gemm_multi_d", dtype=dtype, epilogue=steps, layout="rcr", tile="64x64"
            )
            ds = [OF_COLUMN, OF_ROW] * bool(scales) + [BIAS] * bool(bias)
            calls.append(call(k.c_op, (k.c_dtype, k.shuffle_dtype, *k.d_dtypes), ds))
            factor = OF_COLUMN * OF_ROW if scales else 1
            sums = torch.tensor(SUMS, dtype=torch.float64)
            expected.append(activations[activation](sums * factor + BIAS * bool(bias)))
    # Those with a state are only linked.
    of_ck = [
        call(name, dtypes, [1] * (len(dtypes) - 2))
        for name, signatures in TYPES_IN_CK.items()
        for dtypes in signatures
    ]
    text = PROGRAM.format(
        device="".join(f"\n + {each}" for each in [*calls, *of_ck]),
        sums=", ".join(f"{each}.f" for each in SUMS),
        host="".join(f'\nstd::printf("%.9g ", {each});' for each in calls),
    )
    tree = find_tree(pinned)
    (tmp_path / "ck").mkdir()
    (tmp_path / "ck/config.h").write_text(config_header(tree, [GPUS["gfx942"]]))
    folders = [tmp_path, OWN_INCLUDES, *tree.include_dirs]
    printed = run(host_program(text, tmp_path / "epilogues", folders))
    values = torch.tensor(list(map(float, printed.split()))).reshape(len(SUMS), -1).T.double()
    torch.testing.assert_close(values, torch.stack(expected), rtol=2**-8, atol=1e-6)

    flags = ["-std=c++20", "--offload-arch=gfx942", "--cuda-device-only", "-O1", "-w", "-c"]
    includes = [f"-I{folder}" for folder in folders]
    run(HIPCC, *flags, *includes, tmp_path / "epilogues.cpp", "-o", tmp_path / "device.o")

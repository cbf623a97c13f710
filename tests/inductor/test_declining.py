"""What the wheel does so that Inductor's calls are right, or don't happen."""

from types import FunctionType, SimpleNamespace

import pytest

from tests.support.files import edit
from tools.support.inductor_cases import CHANNELS_LAST, tensor
from tools.support.paths import SOURCES
from tools.support.toolchain import run

CONV_HEADER = (
    "ck/tensor_operation/gpu/device/impl/device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp"
)


def in_inductor(function):
    return FunctionType(function.__code__, {"__name__": "torch._inductor.stand_in"})


def node(fields):
    layout = SimpleNamespace(**{"offset": 0, **fields})
    return SimpleNamespace(get_layout=lambda: layout, get_name=lambda: fields.get("name", "arg0"))


class Template:
    """As much of one of Inductor's templates as the wheel looks at."""

    def __init__(self, *tensors, groups=1):
        *self.input_nodes, self.output_node = map(node, tensors)
        self.groups = groups

    @in_inductor
    def gen_ops(self, op_list):
        return op_list()


def test_a_pytorch_that_asks_in_another_way_gets_no_op(package, caplog):
    op_list = package()("universal_gemm.gen_instances").gen_ops_library
    assert op_list()
    assert in_inductor(lambda op_list: op_list())(op_list) == []
    assert "asks in a way that ck-gen doesn't know" in caplog.text


def test_epilogues_are_rendered_so_that_ck_computes_them_rightly(package):
    op = package()("universal_gemm.gen_instances").gen_ops_library()[0]
    op.c_elementwise_op, op.c_element_dtype, op.c_shuffle_dtype = "Bilinear", "BF16", "F32"
    assert dict(op.dict_items())["c_shuffle_dtype"] == "BF16"

    op.c_elementwise_op = "MultiplyMultiplyAdd"
    for as_inductor_sees_it in ("Row", "Col"):
        op.ds_layouts = (as_inductor_sees_it, "Row", "Row")
        assert dict(op.dict_items())["ds_layouts"] == ("Col", "Row", "Row")


def test_a_gemm_gets_no_op_if_inductor_would_misread_its_tensors(package):
    module = package()
    batched = module("batched_universal_gemm.gen_instances").gen_ops_library
    cube = tensor("f16", 2, 8, 8)
    assert Template(cube, cube, cube).gen_ops(batched)
    assert Template({**cube, "offset": 64}, cube, cube).gen_ops(batched) == []
    assert Template(cube, tensor("f16", 2, 8, 8, stride=(0, 8, 1)), cube).gen_ops(batched) == []

    plain = module("universal_gemm.gen_instances").gen_ops_library
    fp8, output = tensor("torch.float8_e4m3fnuz", 256, 256), tensor("bf16", 256, 256)
    row_wise = tensor("f32", 256, 1), tensor("f32", 1, 256)
    assert Template(fp8, fp8, *row_wise, output).gen_ops(plain)
    assert Template(fp8, fp8, *row_wise, tensor("bf16", 256), output).gen_ops(plain)
    assert Template(fp8, fp8, *row_wise, tensor("bf16", 1, 256), output).gen_ops(plain) == []
    one = tensor("f32")
    assert Template(fp8, fp8, one, one, output).gen_ops(plain)
    assert Template(fp8, fp8, {**one, "name": "buf3"}, one, output).gen_ops(plain) == []
    assert (
        Template(fp8, fp8, tensor("f32", 256, 2), tensor("f32", 2, 2), output).gen_ops(plain) == []
    )
    assert (
        Template(fp8, tensor("torch.float8_e4m3fn", 256, 256), *row_wise, output).gen_ops(plain)
        == []
    )


def test_a_convolution_gets_the_ops_that_fit_its_channels(package):
    op_list = package()("grouped_conv_fwd.gen_instances").gen_conv_ops_library

    @in_inductor
    def lower(template, op_list, transposed):
        return template.gen_ops(op_list)

    def convolution(channels, *, groups=1, transposed=False):
        sizes = (2, channels, 8, 8), (64, channels, 3, 3), (2, 64, 6, 6)
        tensors = [tensor("f16", *size, order=CHANNELS_LAST) for size in sizes]
        ops = lower(Template(*tensors, groups=groups), op_list, transposed)
        return {op.provenance[2] for op in ops}

    assert convolution(64) == {None}
    assert convolution(3) == set()
    assert convolution(64, groups=2) == convolution(64, transposed=True) == set()


def test_the_convolutions_header_waits_for_its_workspace_and_declines_groups(package, tmp_path):
    include = package(derived=False)().include_roots()[0]
    (tmp_path / "a.cpp").write_text(f"""
        #include "{SOURCES}/grouped_conv_fwd.cpp"
        int main() {{
            for(int groups : {{1, 2}})
                printf("%d", Conv::IsSupportedArgument({{{{groups}}, nullptr}}));
        }}
    """)
    run("c++", "-std=c++20", f"-I{include}", tmp_path / "a.cpp", "-o", tmp_path / "a")
    assert run(tmp_path / "a") == "10"


@pytest.mark.parametrize(
    ("old", "new"), [("const Argument& arg", "Argument arg"), ("b_g_k_c_xs_lengths_", "weights_")]
)
def test_ops_whose_header_cannot_be_guarded_are_left_out(package, tree, caplog, old, new):
    edit(tree / "include" / CONV_HEADER, old, new)
    module = package(ck=tree)
    assert module("grouped_conv_fwd.gen_instances").gen_conv_ops_library() == []
    assert module("universal_gemm.gen_instances").gen_ops_library()
    assert "so the ops of grouped_conv_fwd are left out" in caplog.text

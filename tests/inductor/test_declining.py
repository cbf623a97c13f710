"""What the wheel does so that Inductor's calls are right, or don't happen."""

import sys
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


@pytest.fixture(autouse=True)
def graph(monkeypatch):
    virtualized = SimpleNamespace(V=SimpleNamespace(graph=SimpleNamespace(constants={"constant0"})))
    monkeypatch.setitem(sys.modules, "torch._inductor.virtualized", virtualized)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(__version__="2.16.0+rocm7.2"))


class Dtype(str):
    @property
    def itemsize(self):
        return 1 if "float8" in self else int(self[-2:]) // 8


def node(fields):
    layout = SimpleNamespace(**{"offset": 0, **fields, "dtype": Dtype(fields["dtype"])})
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


def test_the_log_says_which_type_or_layout_the_wheel_lacks(package, caplog):
    op_list = package(where=["dtype=f16", "layout=rcr"])("universal_gemm.gen_instances")

    def logged(dtype, order):
        caplog.clear()
        a, b = tensor(dtype, 512, 512), tensor(dtype, 512, 512, order=order)
        with caplog.at_level("INFO", "ck4inductor"):
            Template(a, b, a).gen_ops(op_list.gen_ops_library)
        return caplog.text

    assert logged("torch.float16", (1, 0)) == ""
    assert "those for F16 have the layouts Row/Col, and" in logged("torch.float16", (0, 1))
    assert "the wheel has none of this kind for BF16" in logged("torch.bfloat16", (1, 0))


def test_row_wise_scales_are_rendered_so_that_ck_reads_them_rightly(package):
    op = package()("universal_gemm.gen_instances").gen_ops_library()[0]
    op.c_elementwise_op = "MultiplyMultiplyAdd"
    widths = "c_shuffle_block_transfer_scalar_per_vector_n_per_block"
    setattr(op, widths, (8, 1, 1, 8, 1, 1))
    for as_inductor_sees_it in ("Row", "Col"):
        op.ds_layouts = (as_inductor_sees_it, "Row", "Row")
        assert dict(op.dict_items())["ds_layouts"] == ("Col", "Row", "Row")
        assert dict(op.dict_items())[widths] == (8, 1, 8, 8)


def test_a_gemm_gets_no_op_if_inductor_would_misread_its_tensors(package):
    module = package()
    batched = module("batched_universal_gemm.gen_instances").gen_ops_library
    cube = tensor("f16", 2, 512, 512)
    weights = tensor("f16", 2, 512, 512, order=(0, 2, 1))
    assert Template(cube, weights, cube).gen_ops(batched)
    assert Template({**cube, "offset": 64}, weights, cube).gen_ops(batched) == []
    assert (
        Template(cube, tensor("f16", 2, 512, 512, stride=(0, 1, 512)), cube).gen_ops(batched) == []
    )

    plain = module("universal_gemm.gen_instances").gen_ops_library
    fp8, output = tensor("torch.float8_e4m3fnuz", 256, 256), tensor("bf16", 256, 256)
    b = {**fp8, "stride": (1, 256)}
    row_wise = tensor("f32", 256, 1), tensor("f32", 1, 256)
    assert Template(fp8, b, *row_wise, output).gen_ops(plain)
    assert Template(fp8, b, *row_wise, tensor("bf16", 256), output).gen_ops(plain)
    assert Template(fp8, b, *row_wise, tensor("bf16", 1, 256), output).gen_ops(plain) == []
    one = tensor("f32", name="constant0")
    assert Template(fp8, b, one, one, output).gen_ops(plain)
    for computed_or_passed in ("buf3", "arg2_1"):
        scale = {**one, "name": computed_or_passed}
        assert Template(fp8, b, scale, one, output).gen_ops(plain) == []
    assert Template(fp8, b, tensor("f32", 256, 2), tensor("f32", 2, 2), output).gen_ops(plain) == []
    assert (
        Template(fp8, tensor("torch.float8_e4m3fn", 256, 256), *row_wise, output).gen_ops(plain)
        == []
    )


def test_a_gemm_gets_no_op_that_would_decline_it(package):
    op_list = package()("universal_gemm.gen_instances").gen_ops_library

    def pipelines(m, n, k, lda=None):
        a, b = tensor("f16", m, k, stride=(lda or k, 1)), tensor("f16", k, n, order=(1, 0))
        ops = Template(a, b, tensor("f16", m, n)).gen_ops(op_list)
        return {op.block_gemm_pipeline_version[-2:] for op in ops}

    assert pipelines(4096, 1024, 12288) > pipelines(4096, 1024, 64) == {"v1"}
    assert pipelines(360000, 1024, 12288) == pipelines(4096, 1024, 1024, lda=2**19) == set()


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


def convolution_ops(package, *image, order):
    sizes = (2, 64, *image), (64, 64, *[3] * len(image)), (2, 64, *image)
    op_list = package("grouped_conv_fwd.gen_instances").gen_conv_ops_library
    return Template(*(tensor("f16", *size, order=order) for size in sizes)).gen_ops(op_list)


def test_a_3d_convolution_gets_ops_if_its_channels_are_last_and_it_is_within_2_gb(package):
    built = package()
    assert convolution_ops(built, 4, 8, 8, order=(0, 2, 3, 4, 1))
    assert convolution_ops(built, 4, 8, 8, order=None) == []
    assert convolution_ops(built, 512, 256, 256, order=(0, 2, 3, 4, 1)) == []
    assert convolution_ops(built, 8, order=(0, 2, 1)) == []


def test_a_pytorch_that_would_crash_on_a_convolution_op_gets_none(package):
    built = package()
    for version, is_served in {"2.7.1": False, "2.8.0a0+git12": False, "2.10.0": True}.items():
        sys.modules["torch"].__version__ = version
        assert bool(convolution_ops(built, 8, 8, order=CHANNELS_LAST)) == is_served


def test_the_convolutions_header_waits_for_its_workspace_and_declines_groups_and_2_gb(
    package, tmp_path
):
    include = package(derived=False)().include_roots()[0]
    (tmp_path / "a.cpp").write_text(f"""
        #include "{SOURCES}/grouped_conv_fwd.cpp"
        int takes(int groups, int side) {{
            Conv::Argument x{{}};
            x.a_g_n_c_wis_lengths_ = x.e_g_n_k_wos_lengths_ = {{groups, 1, 64, side, side}};
            x.a_g_n_c_wis_strides_ = x.e_g_n_k_wos_strides_ = {{64, 0, 1, side * 64, 64}};
            x.b_g_k_c_xs_lengths_ = {{groups, 64, 64, 1, 1}};
            x.b_g_k_c_xs_strides_ = {{4096, 64, 1, 64, 64}};
            return Conv::IsSupportedArgument(x);
        }}
        int main() {{ printf("%d%d%d", takes(1, 64), takes(2, 64), takes(1, 8192)); }}
    """)
    run("c++", "-std=c++20", f"-I{include}", tmp_path / "a.cpp", "-o", tmp_path / "a")
    assert run(tmp_path / "a") == "100"


def test_the_guards_compile_as_the_cpp17_of_pytorch_2_11(package, tmp_path):
    include = package(derived=False)().include_roots()[0]
    (tmp_path / "a.cpp").write_text("""
        #include "ck4inductor/arguments.hpp"
        struct Argument { int M, N, K, StrideA, StrideB, StrideC, KBatch; };
        int main() { return ck4inductor::limits::gemm_problem(Argument{.KBatch = 3}).split_k - 3; }
    """)
    run("c++", "-std=c++17", f"-I{include}", tmp_path / "a.cpp", "-o", tmp_path / "a")
    assert run(tmp_path / "a") == ""


@pytest.mark.parametrize(
    ("old", "new"), [("const Argument& arg", "Argument arg"), ("b_g_k_c_xs_lengths_", "weights_")]
)
def test_ops_whose_header_cannot_be_guarded_are_left_out(package, tree, caplog, old, new):
    edit(tree / "include" / CONV_HEADER, old, new)
    module = package(ck=tree)
    assert module("grouped_conv_fwd.gen_instances").gen_conv_ops_library() == []
    assert module("universal_gemm.gen_instances").gen_ops_library()
    assert "so the ops of grouped_conv_fwd are left out" in caplog.text

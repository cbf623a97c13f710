"""What the launcher chooses, refuses and hands to its instances. No kernel runs here."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import ck_gen
from ck_gen import GemmShape
from ck_gen.problems.kinds import kind_of
from tests.support.launcher import (
    INVALID,
    NEEDS_WORKSPACE,
    UNSERVED,
    WORKSPACE,
    A,
    B,
    C,
    ConvCall,
    RecordingLauncher,
    gemm,
)
from tools.support.paths import MINI
from tools.support.toolchain import run

SHAPES = """M,N,K,dtype,layout,C,H,W,Y,X
16,8192,8192,bf16,rcr
4096,8192,8192,bf16,rcr
64,250,250,bf16,rcr
32768,128256,4096,bf16,rcr
128256,4096,32768,bf16,crr
512,512,512,f8/f8/bf16+rowwise+bias,rcr
,64,64,f16+bias,NCHW,64,1024,1024,1,1
"""
TWO_GB = 1 << 31


@pytest.fixture(scope="module")
def library(pinned, tmp_path_factory):
    folder = tmp_path_factory.mktemp("launcher")
    (folder / "shapes.csv").write_text(SHAPES)

    def command(*arguments):
        return run(sys.executable, "-m", "ck_gen", *arguments, "--ck", pinned, cwd=folder)

    (folder / "tuned.csv").write_text(command("select", "--shapes=shapes.csv", "--format=tuned"))
    command("generate", "--tuned=tuned.csv", "-o", "out")
    return folder / "out"


@pytest.fixture(scope="module")
def launcher(library):
    return RecordingLauncher(library)


@pytest.fixture(scope="module")
def table(library, pinned):
    catalog = ck_gen.load(library / "manifest.json", ck=pinned)
    return ck_gen.load_tuned(library.with_name("tuned.csv"), catalog)


def kernel_of(choice, table):
    return table.catalog[choice.id.decode()].typed


def test_the_header_is_plain_c(library):
    header = library / "include/ck_gen/launch.h"
    assert run("cc", "-std=c89", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", header) == ""


def test_a_row_is_taken_for_its_own_sizes_and_counts_as_tuned_only_there(launcher, table):
    own, near = (launcher.choose(gemm(m, 8192, 8192)) for m in (4096, 4000))
    assert (
        own.id.decode()
        == table.lookup(GemmShape(4096, 8192, 8192), "bf16", "rcr").id
        == near.id.decode()
    )
    assert (own.is_tuned, near.is_tuned) == (1, 0)
    assert (own.split_k, own.parts, own.pieces, own.workspace_bytes) == (1, 0, 1, 0)


def test_a_row_for_few_tokens_doesnt_serve_many(launcher, table):
    assert kernel_of(launcher.choose(gemm(1024, 8192, 8192)), table).m_per_block > 16


def test_an_unlisted_layer_gets_the_best_instance_by_pythons_cost_model(launcher, table):
    large = kernel_of(launcher.choose(gemm(8192, 6144, 4096)), table)
    assert (large.m_per_block, large.n_per_block) == (224, 256)

    kernels = [entry.typed for entry in table.catalog.select("dtype=bf16", "layout=rcr")]
    rng, winners = random.Random(1), set()
    for _ in range(200):
        shape = GemmShape(rng.randint(1, 1 << rng.randint(1, 14)), 256 * rng.randint(1, 30), 384)
        cycles = {
            kernel: kind_of("gemm").cost(kernel.tuning().tile, table.gpu).cycles(shape.gemms)
            for kernel in kernels
            if not kernel.requirements(table.gpu).why_not(shape)
        }
        winners.add(chosen := kernel_of(launcher.choose(gemm(shape.m, shape.n, shape.k)), table))
        assert cycles[chosen] == pytest.approx(min(cycles.values()))
    assert len(winners) > 1


@pytest.mark.parametrize("odd", [{"a_data": A + 4}, {"b_ld": 8194}, {"c_data": C + 4}])
def test_an_address_or_a_stride_that_the_row_cant_take_gets_narrower_vectors(launcher, table, odd):
    choice = launcher.choose(gemm(4096, 8192, 8192, **odd))
    vector = getattr(kernel_of(choice, table), f"{next(iter(odd))[0]}_vector")
    assert (vector <= 2, choice.is_tuned) == (True, 0)


@pytest.mark.parametrize(
    ("call", "code", "message"),
    [
        (gemm(64, 64, 64, a_data=A + 1), UNSERVED, "address or a stride of a doesn't suit"),
        (gemm(64, 64, 64, "f16"), UNSERVED, "no instance of f16 rcr for gfx942; it has bf16 crr"),
        (gemm(64, 64, 64, batch=2), UNSERVED, "it takes no batch"),
        (gemm(64, 64, 64, id=b"absent"), UNSERVED, "no instance absent computes 64x64x64"),
        (gemm(-1, 64, 64), INVALID, "less than 1"),
        (gemm(1 << 31, 64, 64), INVALID, "2^31 or more"),
        (gemm(64, 64, 64, c_ld=63), INVALID, "c.ld is less"),
        (gemm(64, 64, 64, b_data=None), INVALID, "is null"),
        (gemm(64, 64, 64, bias_data=A), INVALID, "has a bias, but its dtype has none"),
        (gemm(64, 64, 64, split_k=2), INVALID, "need an id"),
        (gemm(512, 512, 512, "f8/f8/bf16+rowwise+bias"), INVALID, "scales whose data is null"),
        (gemm(16, 8192, 8192), NEEDS_WORKSPACE, "needs a workspace of"),
    ],
)
def test_a_refusal_names_its_cause_and_launches_nothing(launcher, call, code, message):
    status = launcher.launches(call)
    assert status[0] == code and message in status[1]


def test_no_rows_launch_nothing(launcher):
    assert launcher.launches(gemm(0, 64, 64, a_data=None)) == []


def test_scales_and_a_bias_reach_the_instance_in_cks_order(launcher):
    tensors = {"a_scales_data": 16, "b_scales_data": 32, "bias_data": 48, "stream": 7}
    ((_, call),) = launcher.launches(gemm(512, 512, 512, "f8/f8/bf16+rowwise+bias", **tensors))
    assert [(d.data, d.ld) for d in call.ds[:3]] == [(32, 0), (16, 0), (48, 0)]
    assert call.stream == 7


def test_a_skinny_gemm_is_a_batch_of_parts_and_then_their_sum(launcher, table):
    choice = launcher.choose(call := gemm(16, 8192, 8192, workspace=WORKSPACE, stream=7))
    call.workspace_bytes = choice.workspace_bytes
    (id_, parts), (name, total) = launcher.launches(call)
    assert table.catalog[id_].typed.c_dtype == "f32"
    assert parts.batch == total.parts == choice.parts > 1
    assert parts.k * parts.batch == 8192 and parts.a.batch_stride == parts.b.batch_stride == parts.k
    assert (parts.c.data, name, total.c.data) == (WORKSPACE, "add", C)
    assert (choice.workspace_bytes, parts.stream, total.stream) == (
        parts.batch * 16 * 8192 * 4,
        7,
        7,
    )

    unsplit = table.lookup(GemmShape(16, 8192, 8192), "bf16", "rcr")
    assert (table.catalog[unsplit.id].typed.c_dtype, unsplit.split_k) == ("bf16", 1)


@pytest.mark.parametrize("layout", ["rcr", "crr"])
def test_pieces_cover_each_product_once_and_each_fits_its_instance(launcher, table, layout):
    rng = random.Random(2)
    for _ in range(40):
        m, n, k = (256 * rng.randint(1, 600) for _ in range(3))
        call = gemm(m, n, k, layout=layout, workspace=WORKSPACE, workspace_bytes=1 << 40)
        products, outputs = 0, []
        for id_, own in launcher.launches(call):
            if own.c.data >= C and own.c.data < WORKSPACE:
                row, column = divmod((own.c.data - C) // 2, n)
                outputs.append((row, column, own.m, own.n))
                assert own.a.data == A + 2 * row * (k if layout == "rcr" else 1)
                assert own.b.data == B + 2 * column * (k if layout == "rcr" else 1)
            if id_ != "add":
                products += own.m * own.n * own.k * own.batch
                piece = GemmShape(own.m, own.n, own.k, lda=own.a.ld, ldb=own.b.ld, ldc=own.c.ld)
                assert not table.catalog[id_].typed.requirements(table.gpu).why_not(piece)
        assert products == m * n * k
        assert sum(rows * columns for *_, rows, columns in outputs) == m * n
        assert (
            len({corner[:2] for corner in outputs}) == len(outputs) == launcher.choose(call).pieces
        )


def test_a_d_that_spans_more_than_c_is_cut_too(launcher):
    tensors = {"a_scales_data": 16, "b_scales_data": 32, "bias_data": B, "bias_ld": 1 << 20}
    launches = launcher.launches(gemm(4096, 512, 512, "f8/f8/bf16+rowwise+bias", **tensors))
    assert [(own.m, own.ds[2].data) for _, own in launches] == [
        (1024, B + i * TWO_GB) for i in range(4)
    ]


def test_parts_never_run_in_turn_where_one_launch_would_do(launcher):
    assert launcher.choose(gemm(64, 64, 8192, layout="crr")).parts == 0


def test_an_operation_is_made_only_from_numbers_that_fill_it(library, tmp_path):
    (tmp_path / "a.cpp").write_text("""
        #include "ck_gen/calls.hpp"
        using ck_gen::launcher::number_count;
        struct Two { float a; int b; };
        struct Constructed { Constructed(float, double = 0, const float* = nullptr); };
        struct WithPointer { float a; const float* b; };
        struct Nine { float a[9]; };
        static_assert(number_count<Two>() == 2 && number_count<Constructed>() == 2);
        static_assert(number_count<WithPointer>() == 0 && number_count<Nine>() == 0);
    """)
    folders = f"-I{library}/include", f"-I{MINI}/include"
    assert run("c++", "-std=c++20", "-fsyntax-only", *folders, tmp_path / "a.cpp") == ""


def test_dispatch_has_no_single_instance_for_what_takes_pieces(launcher, table):
    choice = launcher.choose(gemm(32768, 128256, 4096))
    assert (choice.is_tuned, choice.pieces) == (1, 4)
    assert table.lookup(GemmShape(32768, 128256, 4096), "bf16", "rcr") is None


def test_a_large_batch_of_images_is_cut(launcher):
    call = ConvCall(b"f16+bias", b"NCHW", 64, 1, 64, 64, (1024, 1024), (1, 1), (1, 1), (), (1, 1))
    call.a.data, call.b.data, call.c.data, call.bias.data = A, B, C, 16
    call.workspace, call.workspace_bytes = WORKSPACE, 1 << 40
    image, first = 2 * 64 * 1024 * 1024, 0
    for _, own in launcher.launches(call):
        assert (own.a.data, own.c.data, own.ds[0].data) == (
            A + first * image,
            C + first * image,
            16,
        )
        assert own.images * image <= TWO_GB
        first += own.images
    assert first == 64


def test_each_thread_has_its_own_message_and_device(launcher, monkeypatch):
    def refusals(rows):
        return {launcher.choose(gemm(rows, 64, 64, a_data=A + 1))[1] for _ in range(300)}

    with ThreadPoolExecutor(4) as threads:
        for rows, (message,) in enumerate(threads.map(refusals, range(2, 10)), start=2):
            assert f" {rows}x64x64 " in message
    monkeypatch.setenv("GPU", "gfx90a")
    with ThreadPoolExecutor(1) as threads:
        assert "for gfx90a" in threads.submit(launcher.choose, gemm(64, 64, 64)).result()[1]

import codecs
import itertools
import os
import signal

import pytest

import ck_gen
from ck_gen import CkGenError
from ck_gen.parse import workers
from ck_gen.parse.requests import ParseRequest
from tools.support.paths import MINI, SOURCES, V3_FAMILIES


def tiles(*sources, **options):
    return sorted(e.values["MPerBlock"] for e in ck_gen.load(*sources, ck=MINI, **options))


def test_every_way_of_naming_an_instance_is_found(source):
    file = source("""
        #include <memory>
        #include <tuple>
        using Alias = G<1>;
        typedef G<2> Typedef;
        using Table = std::tuple<G<3>, /* G<90>, */ G<4>, G<2 + 1>, std::nullptr_t>;
        #if 0
        G<91> disabled;
        #endif
        const G<5>* variable;
        void body() { auto op = std::make_unique<G<6>>(); }
        template <int M> struct Helper { using Op = G<M>; G<M + 1> member; };
        using Chosen = Helper<7>::Op;
        Helper<7> whole;
        Helper<8> another;
        struct Derived : G<10> {};
        template <int M> void run() { G<M> op; }
        template <class Op> void take() {}
        template <int M> void never() { G<M> op; }
        int main() {
            run<11>();
            take<G<12>>();
            [](auto n) { G<decltype(n)::value> op; }(std::integral_constant<int, 13>{});
        }
        using Either = std::conditional_t<true, G<14>, G<92>>;
    """)
    assert tiles(file) == list(range(1, 15))


def test_a_template_that_stands_before_cks_headers_is_followed(source):
    file = source("struct Ops { template <int M> using Op = G<M>; };\nvoid f() { early<Ops>(); }")
    early = "template <class T> void early() { typename T::template Op<32> op; }\n"
    file.write_text(early + file.read_text())
    assert tiles(file) == [32]


def test_include_folders_and_macros(source, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/more.hpp").write_text("inline void f() { G<ROWS> op; }")
    file = source("#include <more.hpp>")
    assert tiles(file, include_dirs=[tmp_path / "other"], defines=["ROWS=64"]) == [64]
    assert tiles(file, include_dirs=[tmp_path / "other"], defines=["ROWS=32"]) == [32]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("crlf.hip", lambda text: text.replace(b"\n", b"\r\n")),
        ("bom.cu", lambda text: codecs.BOM_UTF8 + text),
        ("latin é $.hpp", lambda text: b"// caf\xe9\n" + text.rstrip()),
    ],
)
def test_files_as_editors_save_them(source, name, save):
    file = source("G<64> op;", name)
    file.write_bytes(save(file.read_bytes()))
    assert tiles(file) == [64]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("using X = G<64, Sme>;", "Sme"),
        ("using X = G<64", "expected '>'"),
        ('#include "absent.hpp"', "'absent.hpp' file not found"),
        ("template <int N> struct Deep : Deep<N + 1> {}; Deep<0> d;", "maximum depth"),
    ],
)
def test_an_error_never_yields_a_list(source, body, message):
    file = source(f"G<128> fine;\n{body}")
    with pytest.raises(CkGenError, match=message) as raised:
        tiles(file)
    assert raised.value.location == (str(file), 8)


@pytest.mark.parametrize(
    ("content", "message"), [("int x;".encode("utf-16"), "UTF-16"), (b"\x7fELF\0\0", "binary")]
)
def test_files_that_are_no_source(tmp_path, content, message):
    (tmp_path / "a.cpp").write_bytes(content)
    with pytest.raises(CkGenError, match=f"a.cpp: .*{message}"):
        tiles(tmp_path / "a.cpp")


def test_a_new_header_that_comes_first_is_noticed(source, tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    file = source("#include <rows.hpp>")
    for folder, rows in zip(reversed(folders), (64, 128), strict=True):
        folder.mkdir()
        (folder / "rows.hpp").write_text(f"G<{rows}> op;")
        assert tiles(file, include_dirs=folders) == [rows]


def test_device_code_and_runtime_calls_parse(source):
    file = source("""
        #include <hip/hip_runtime.h>
        struct Silu { __device__ float operator()(float x) { return max(x, 0) / (1 + expf(-x)); } };
        __global__ void fill(float* p) { p[threadIdx.x] = tanhf(1); }
        void launch(float* p) { hipMalloc(&p, 4); fill<<<1, 64>>>(p); G<64, Silu> op; }
    """)
    assert tiles(file) == [64]


def test_a_hang_in_libclang_is_an_error(source, monkeypatch):
    monkeypatch.setattr(workers, "TIME_LIMIT", 1)
    with pytest.raises(CkGenError, match=r"own\.cpp: gave up"):
        tiles(source("#pragma clang __debug overflow_stack"))


def test_a_file_that_blocks_is_an_error(source, monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "TIME_LIMIT", 1)
    os.mkfifo(tmp_path / "pipe.hpp")
    with pytest.raises(CkGenError, match=r"own\.cpp: gave up"):
        tiles(source(f'#include "{tmp_path}/pipe.hpp"'))


def test_a_slow_worker_on_a_busy_machine_is_waited_for(source, monkeypatch):
    ticks = itertools.count()

    def starved(worker):
        tick = next(ticks)
        worker.process.send_signal(signal.SIGCONT if tick else signal.SIGSTOP)
        return tick / 1e6

    monkeypatch.setattr(workers._Worker, "_processor_seconds", starved)
    monkeypatch.setattr(workers, "TIME_LIMIT", 0.01)
    assert tiles(source("G<7> slow;")) == [7]


def test_a_closed_pool_refuses_a_late_job():
    the_pool = workers.WorkerPool()
    the_pool._idle.put(the_pool._start())
    the_pool.close()
    with pytest.raises(CkGenError, match="the run has ended"):
        the_pool.run(ParseRequest("precompile", "late.hpp", [], [], "gfx942", subject="late.hpp"))


def test_a_crash_in_libclang_is_an_error(source):
    with pytest.raises(CkGenError, match=r"own\.cpp: libclang (crashed|failed)"):
        tiles(source("#pragma clang __debug crash"))


@pytest.mark.parametrize("family", V3_FAMILIES)
def test_the_miniature_tree_gives_the_real_trees_ids(family, pinned):
    (entry,) = ck_gen.load(SOURCES / f"{family}.cpp", ck=pinned)
    assert [e.id for e in ck_gen.load(SOURCES / f"{family}.cpp", ck=MINI)] == [entry.id]


def test_cks_own_examples(pinned):
    names = ["01_gemm/gemm_xdl_fp16_v3.cpp", "24_batched_gemm/batched_gemm_xdl_bf16_v3.cpp"]
    batched, gemm = (
        e.typed for e in ck_gen.load(*(pinned / "example" / n for n in names), ck=pinned)
    )
    # The example calls its padding GemmDefault.
    assert (gemm.padding, gemm.k_per_block, gemm.a_cluster) == ("MNPadding", 256, (32, 2, 1))
    assert (gemm.scheduler, gemm.pipeline, gemm.a_compute_dtype) == ("Interwave", "v2", "f16")
    assert (batched.a_dtype, batched.b_layout, batched.pipeline) == ("bf16", "Col", "v3")

import os
from collections import Counter

import pytest

import ck_gen
from ck_gen import CkGenError
from ck_gen.io.cache import cache_dir
from ck_gen.parse.workers import WorkerPool
from tests.support.files import edit
from tools.support.paths import GEMM_HEADER, GEMM_TABLES, LIBRARY, MINI, V3_FAMILIES

DEFAULT_SOURCE = f"{LIBRARY}/gemm_universal/gemm_xdl_universal_f16_default.cpp"


def gemms(catalog):
    kernels = (entry.typed for entry in catalog.select(family="universal_gemm"))
    return {(k.a_dtype, k.m_per_block, k.padding, k.scheduler) for k in kernels}


EVERYWHERE = {("f16", m, p, "Intrawave") for m in (128, 256) for p in ("Default", "MNKPadding")}
SMALL = ("f16", 64, "Default", "Intrawave")


@pytest.mark.parametrize(
    ("arch", "more"),
    [
        ("gfx90a", {SMALL}),
        (
            "gfx942",
            {
                SMALL,
                ("f16", 64, "MNKPadding", "Intrawave"),
                ("f8_fnuz", 128, "Default", "Intrawave"),
            },
        ),
        ("gfx950", {("f16", 64, "Default", "Interwave"), ("f8_ocp", 128, "Default", "Intrawave")}),
    ],
)
def test_macros_conditions_and_file_names_decide_by_gpu(arch, more):
    assert gemms(ck_gen.load(ck=MINI, arch=arch, folders="gemm_universal")) == EVERYWHERE | more


def test_every_sighting_is_kept_a_duplicate_or_rejected(mini):
    assert (len(mini), mini.duplicates) == (10, 1)
    (rejection,) = mini.rejections
    assert rejection.location.file == GEMM_TABLES
    assert rejection.reason == 'not for gfx942: `ck::get_device_name() != "gfx950"` is true'


def test_origins_name_the_row_and_the_call(mini):
    (entry,) = mini.select("m_per_block=256", "padding=Default")
    (origin,) = entry.origins

    def line(place):
        return (MINI / place.file).read_text().splitlines()[place.line - 1]

    assert "TILE(256, 128)" in line(origin.location)
    assert "large_tiles<Padding>" in line(origin.registered_at)
    assert origin.flags == ("-greedy-reverse-local-assignment=1",)


def test_two_templates_with_one_name_stay_apart():
    catalog = ck_gen.load(ck=MINI, folders=["gemm_universal", "gemm_b_scale"])
    (scaled,) = catalog.select("folder=gemm_b_scale")
    ew = "ck::tensor_operation::element_wise"
    assert scaled.family is None
    assert scaled.values == {
        "ADataType": "ck::half_t",
        "CElementwiseOperation": f"{ew}::Chain<{ew}::PassThrough, {ew}::Relu>",
        "MPerBlock": 32,
        "ScaleBlockK": 128,
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('ck::get_device_name() != "gfx950"', "instances.empty()", "cannot tell whether"),
        ("    if(ck::", "    instances.emplace_back();\n    if(ck::", "cannot tell what"),
        (
            "    add_device_operation_instances(instances, large",
            "for(;;) add_device_operation_instances(instances, large",
            "cannot tell what",
        ),
        ("large_tiles<Padding>", "larg_tiles<Padding>", "larg_tiles"),
        ("large_tiles<Padding>", "std::tuple<int>", "int is not a device operation"),
        ('"tables.hpp"', '"absent.hpp"', "'absent.hpp' file not found"),
    ],
)
def test_a_registration_that_is_not_understood_is_an_error(tree, old, new, message):
    edit(tree / DEFAULT_SOURCE, old, new)
    with pytest.raises(CkGenError, match=message) as raised:
        ck_gen.load(ck=tree, folders=["gemm_universal"])
    assert raised.value.location.file.endswith(DEFAULT_SOURCE)
    assert raised.value.location.line > 0


def test_an_edit_reparses_only_the_units_that_it_touches(tree, monkeypatch):
    ck_gen.load(ck=tree)
    jobs, run = [], WorkerPool.run
    monkeypatch.setattr(WorkerPool, "run", lambda pool, job: jobs.append(job) or run(pool, job))
    ck_gen.load(ck=tree)
    assert jobs == []
    edit(tree / GEMM_TABLES, "TILE(256, 128)", "TILE(512, 128)")
    assert len(ck_gen.load(ck=tree).select("m_per_block=512")) == 2
    assert [job.task for job in jobs] == ["registrations"] * 2


def test_a_header_that_is_only_touched_changes_nothing(tree, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    before = ck_gen.load(ck=tree, folders=["gemm_universal"])
    os.utime(tree / GEMM_HEADER, (5, 5))
    edit(tree / GEMM_TABLES, "#if 0", "#if 0 // touched")
    assert ck_gen.load(ck=tree, folders=["gemm_universal"]) == before


@pytest.mark.parametrize("damaged", ["*.json", "*.pch"])
def test_a_damaged_cache_is_rebuilt(tree, damaged, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    before = ck_gen.load(ck=tree, folders=["gemm_universal"])
    (folder,) = cache_dir().glob("parsed/*")
    for file in folder.glob(damaged):
        file.write_bytes(file.read_bytes()[:500])
    edit(tree / GEMM_TABLES, "#if 0", "#if 0 // touched")
    assert ck_gen.load(ck=tree, folders=["gemm_universal"]) == before


@pytest.mark.parametrize(
    ("arch", "counts"),
    [
        ("gfx942", (1511, 45, 1975, 1974, 22)),
        ("gfx90a", (890, 45, 1723, 1825, 18)),
        ("gfx950", (1564, 44, 1642, 1825, 18)),
    ],
)
def test_the_pinned_tree_has_the_known_counts(pinned, arch, counts):
    found = Counter(entry.family for entry in ck_gen.load(ck=pinned, arch=arch))
    families = (*V3_FAMILIES, "classic_conv_fwd", "large_conv_fwd")
    assert found == dict(zip(families, counts, strict=True))


def test_a_function_that_wraps_rows_registers_the_wrapped_types():
    (entry,) = ck_gen.load(ck=MINI, folders="conv_wrapped")
    ns = "ck::tensor_operation"
    inner = (
        f"{ns}::device::DeviceGemm_Xdl_CShuffleV3<float, {ns}::element_wise::PassThrough, 64, 128>"
    )
    assert entry.values == {"NDimSpatial": 3, "Gemm": inner}


def test_only_a_source_that_cks_build_leaves_out_may_be_broken(tree, caplog):
    folder = tree / LIBRARY / "gemm_b_scale"
    (folder / "stale.cpp").write_text("void add() { renamed_long_ago(); }")
    (folder / "CMakeLists.txt").write_text("add_instance_library(name gemm_b_scale_xdl.cpp)")
    with caplog.at_level("INFO", "ck_gen"):
        assert len(ck_gen.load(ck=tree, folders="gemm_b_scale")) == 1
    assert caplog.messages == ["not read: 1 source with errors, which CK's build leaves out"]
    edit(folder / "CMakeLists.txt", ")", " stale.cpp)")
    with pytest.raises(CkGenError, match="renamed_long_ago"):
        ck_gen.load(ck=tree, folders="gemm_b_scale")


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_rdna_gets_the_wmma_sources(tree, arch):
    source = tree / LIBRARY / "gemm_universal/gemm_wmma_universal_f16.cpp"
    template = source.with_name("gemm_xdl_universal_f16_default.cpp").read_text()
    source.write_text(template.replace("::Default", "::KPadding"))
    for gpu, expected in ((f"{arch}:xnack-", True), ("gfx908", False)):
        catalog = ck_gen.load(ck=tree, arch=gpu, folders="gemm_universal")
        assert bool(catalog.select("padding=KPadding")) == expected


def test_a_binary_source_or_a_semicolon_never_gives_a_shorter_list(tree):
    (tree / LIBRARY / "gemm_universal/gemm_xdl_universal_f16_padded.cpp").write_bytes(bytes(300))
    with pytest.raises(CkGenError, match=r"padded\.cpp: holds NUL bytes"):
        ck_gen.load(ck=tree)
    with pytest.raises(CkGenError, match="split a path at ';'"):
        ck_gen.load(ck=tree.rename(tree.with_name("a;b")))


def test_quotes_in_the_trees_path_change_nothing(tree, mini, tmp_path):
    quoted = tree.rename(tree.with_name('it\'s "ck"'))
    assert ck_gen.load(ck=quoted) == mini
    ours, plain = (ck_gen.build_inductor_wheel(tmp_path, ck=ck).name for ck in (quoted, MINI))
    assert ours == plain

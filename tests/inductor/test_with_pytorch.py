import json
import random
import re

import pytest

import ck_gen
from tools.inductor_sweep import is_as_promised, run_cases
from tools.support import inductor_cases, wheels
from tools.support.measured import configs
from tools.support.traces import traced_ids

pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module")
def site(pinned, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ours")
    return wheels.install(ck_gen.build_inductor_wheel(folder, ck=pinned), folder / "site")


@pytest.fixture(scope="module")
def ours(site):
    return wheels.candidates(site)


def test_every_common_problem_has_a_candidate(ours):
    assert [label for label, ops in ours.items() if not ops] == []


def test_we_keep_cks_own_tiles_with_fewer_candidates(ours, pinned, tmp_path):
    theirs = wheels.candidates(wheels.cks_own(pinned, tmp_path))
    square = "mm f16 rc 4096x4096x4096"
    assert len(theirs[square]) == 640
    assert len(ours[square]) * 2.4 <= 640

    def tiles(ops):
        keys = ("m_per_block", "n_per_block", "k_per_block", "block_gemm_pipeline_version")
        return {(*(op[key] for key in keys), op["block_gemm_pipeline_scheduler"]) for op in ops}

    def registered(arch, label):
        case = wheels.CASES[label]
        family = "grouped_conv_fwd" if case["kind"] == "conv" else "universal_gemm"
        chosen = catalogs[arch].select(f"a_dtype={case['dtype']}", family=family)
        kernels = (e.typed for e in chosen if getattr(e.typed, "b_layout", "") != "Row")
        return {(k.m_per_block, k.n_per_block, k.k_per_block, k.pipeline) for k in kernels}

    catalogs = {arch: ck_gen.load(ck=pinned, arch=arch) for arch in ("gfx942", "gfx950")}
    unexplained = []
    for label in ours:
        if lost := tiles(theirs[label]) - tiles(ours[label]):
            only_gfx950 = registered("gfx950", label) - registered("gfx942", label)
            unexplained += [(label, *t[:3]) for t in lost if (*t[:3], t[3][-2:]) not in only_gfx950]
    assert unexplained == [  # two rows that are commented out in CK
        ("mm bf16 cr 4096x4096x4096", 224, 256, 64),
        ("tensorwise f8 bf16 rc 4096x4096x4096", 64, 128, 128),
        ("rowwise f8 bf16 rc 4096x4096x4096", 64, 128, 128),
    ]


def test_every_op_is_valid(site):
    code = """
import json
from ck4inductor.batched_universal_gemm.gen_instances import gen_ops_library as batched
from ck4inductor.grouped_conv_fwd.gen_instances import gen_conv_ops_library as conv
from ck4inductor.universal_gemm.gen_instances import gen_ops_library, gen_ops_preselected
assert all(op in gen_ops_library() for op in gen_ops_preselected()[::10])
ops = gen_ops_library() + batched() + conv()
print(json.dumps([(op.name(), str(op), dict(op.dict_items())) for op in ops]))
"""
    ops = json.loads(wheels.python_with(site, "-c", code))
    known = re.compile(
        r"B?F16|T?F32|B?F8|Row|Col|PassThrough|NHWG[CK]|NG[CK]HW|GKYXC|GKCYX"
        r"|GemmSpecialization::(Default|MPadding|MNKPadding)"
        r"|BlockGemmPipelineScheduler::Int(ra|er)wave|BlockGemmPipelineVersion::v[1-5]"
        r"|ConvolutionForwardSpecialization::(Default|OddC|Filter1x1(Stride1)?Pad0)"
    )
    assert len({name for name, _, _ in ops}) == len(ops) > 5000
    for name, text, fields in ops:
        assert name.isidentifier() and len(name) <= 100 and "*/" not in text
        assert len(fields) == (49 if "n_dim_spatial" in fields else 48)
        for value in fields.values():
            members = value if isinstance(value, list) else [value]
            assert all(type(m) is int or known.fullmatch(m) for m in members), (name, value)


def test_cks_own_test_passes(site, pinned):
    wheels.python_with(site, "-B", "-m", "unittest", "discover", "-s", pinned / "python/test")
    assert (
        wheels.python_with(site, "-c", "import ck4inductor as m; print(m.check_headers()['ok'])")
        == "True\n"
    )


def test_torch_compile_reaches_the_autotuner_with_our_choices(site):
    labels = "mm f16 rr 4096x4096x4096", "bmm f16 rr 4096x4096x4096", "conv f16 nchw"
    answers = wheels.ask_inductor(
        site, [("autotune", inductor_cases.CASES[label]) for label in labels]
    )
    for names, template in zip(answers, ("ck_gemm", "ck_batched_gemm", "ck_conv"), strict=True):
        assert sum(template in name for name in names) == 4


def test_a_dynamic_size_that_outgrows_the_limits_is_compiled_anew(site):
    a, b = inductor_cases.factors("bf16", "rc", (4096, 1024, 12288))
    case = inductor_cases.case("mm", {**a, "is_dynamic": True}, b)
    request = {"case": case, "sizes": [3, 4097, 87381, 87382, 360000]}
    images, weights = inductor_cases.conv("f16", "nhwc", image=(56, 56))["tensors"]
    case = inductor_cases.case("conv", {**images, "is_dynamic": True}, weights, padding=1)
    # As a GEMM, its input has 3.6 MB for each image.
    of_batch = {"case": case, "sizes": [2, 33, 400, 595]}
    answers = wheels.ask_inductor(site, [("guards", request), ("guards", of_batch)])
    assert answers == [[True, True, True, False, False], [True, True, True, False]]


def test_a_deep_k_still_gets_ops(site):
    size = (128, 128, 262144)
    cases = [
        {"kind": kind, "dtype": "f16", "order": "rc", "size": size} for kind in ("mm", "addmm")
    ]
    assert min(wheels.ask_inductor(site, [("count", case) for case in cases])) > 20


def test_a_sample_of_cases_runs_and_is_right(site, tmp_path):
    """`make inductor-sweep` runs them all."""
    bmm = random.Random(3).choice([label for label in wheels.CASES if label.startswith("bmm")])
    labels = [
        *("rowwise with a bias", "conv nchw, 3 channels", bmm, "addmm, split-K"),
        *(label for label, case in inductor_cases.CASES.items() if not case["is_served"]),
    ]
    offered = ck_gen.load(site.parent / "ck4inductor.json")
    for label, provenance, library, result in run_cases(site, labels, tmp_path, tmp_path):
        assert is_as_promised(label, result), (label, result)
        if library:
            (ids,) = traced_ids(library, offered, tmp_path)
            assert provenance[0] in ids
            # A convolution's name tells neither its two layouts apart, nor OddC from Default.
            assert len(ids) <= (4 if label.startswith("conv") else 1)


def test_a_wheel_for_a_workload_offers_a_tenth_of_cks_own_candidates(pinned, tmp_path):
    shapes = ck_gen.read_shapes(configs(pinned) / "model_configs/llama70B_untuned_gemm_bf16.csv")
    # The output of the largest shape takes more than 2 GB.
    wheel = ck_gen.build_inductor_wheel(tmp_path, ck=pinned, shapes=shapes, allow_unserved=True)
    sizes = dict.fromkeys((shape.m, shape.n, shape.k) for shape in shapes)
    requests = [("count", {"kind": "mm", "dtype": "bf16", "order": "rc", "size": s}) for s in sizes]
    site = wheels.install(wheel, tmp_path / "site")
    ours = wheels.ask_inductor(site, requests)
    theirs = wheels.ask_inductor(wheels.cks_own(pinned, tmp_path / "ck"), requests)
    counts = zip(sizes, ours, theirs, strict=True)
    unusual = {size: own for size, own, cks in counts if not 0 < 10 * own <= cks}
    assert unusual == {(32768, 57344, 8192): 0}
    served = [label for label, ops in wheels.candidates(site).items() if ops]
    assert all(" bf16 " in label for label in served)  # the type that the file names
    assert {f"mm bf16 {order} 4096x4096x4096" for order in wheels.ORDERS} <= set(served)


def test_check_headers_asks_the_compiler(site):
    (site / "ck4inductor/include/broken.hpp").write_text('#include "absent.hpp"')
    code = """
import ck4inductor
found = ck4inductor.check_headers(["ck/ck.hpp", "broken.hpp"])
print(found["ok"], *(header["compiled"] for header in found["headers"].values()))
"""
    assert wheels.python_with(site, "-c", code) == "False True False\n"

"""What is left out to save time must leave the other kernels as they are."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import ck_gen
from ck_gen import GemmShape
from tools.support.plain import compile_plainly
from tools.support.toolchain import HIPCC, device_assembly, run

pytestmark = pytest.mark.toolchain


def machine_code(objects, scratch):
    """By name, the encoded instructions of each kernel that multiplies."""
    kernels = {}
    for file in objects:
        _, *parts = re.split(r"(?m)^\w+ <(.+)>:$", device_assembly(file, scratch))
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if "v_mfma" in text:
                kernels[name] = re.findall(r"// \w+:((?: \w{8})+)", text.rpartition("s_endpgm")[0])
    return kernels


def test_a_group_has_the_machine_code_of_its_instances_alone(real, tmp_path):
    catalog = real.select("tile=16x16x64,16x32x64", "dtype=bf16", "layout=rcr", "pipeline=v1")
    catalog = catalog.select("padding=none", family="universal_gemm")
    assert len(catalog) == 2
    with ThreadPoolExecutor(2) as threads:
        alone = list(threads.map(lambda e: compile_plainly(catalog, e, tmp_path / e.id), catalog))
    ck_gen.compile_instances(catalog, tmp_path / "library", compiler=HIPCC, jobs=1)
    run("ar", "x", "library/libck_gen_instances.a", cwd=tmp_path)
    grouped = [file for file in tmp_path.glob("*.o") if file.name != "registry.o"]

    expected = machine_code(alone, tmp_path)
    assert len(expected) == 8
    assert expected.items() <= machine_code(grouped, tmp_path).items()


def test_a_lean_instance_is_right_on_its_problems_and_refuses_the_rest(real, tmp_path):
    """Its pipeline has a kernel for each of several ends of the loop."""
    catalog = real.select("tile=16x16x64", "dtype=bf16", "layout=rcr", "padding=none")
    tuned, fallback = (catalog.select(f"pipeline={name}").entries[0].id for name in ("v2", "v1"))
    rows = f"gfx942,16,16,1152,2,{tuned}\ngfx942,*,*,*,,{fallback}\n"
    (tmp_path / "t.csv").write_text(f"arch,M,N,K,split_k,id\n{rows}")
    listed, other_end, unsplit = (
        GemmShape(16, 16, k, split_k=parts) for k, parts in ((1152, 2), (1280, 2), (576, 1))
    )
    report = ck_gen.verify(
        catalog.select(ids=[tuned, fallback]),
        [listed, other_end, unsplit],
        compiler=HIPCC,
        tuned=tmp_path / "t.csv",
        lean=True,
    )
    assert {result.id: (result.status, result.right) for result in report.results} == {
        tuned: ("right", ("M=16,N=16,K=1152,B=1,split_k=2",)),
        fallback: ("right", ("M=16,N=16,K=576,B=1,split_k=1",)),
    }

"""What a signature promises, over all of CK's library."""

from collections import defaultdict

import pytest

import ck_gen
from ck_gen.ck.tree import DEFAULT_FOLDERS
from ck_gen.loading.needed_folders import folders_for
from ck_gen.problems.signature_text import parse_signature

# Reading all folders takes minutes for each GPU, so `make test-wide` does it for the other two.
LIBRARIES = [
    "gfx942 all",
    "gfx950 sample",
    "gfx1201 sample",
    pytest.param("gfx950 all", marks=pytest.mark.wide),
    pytest.param("gfx1201 all", marks=pytest.mark.wide),
]


@pytest.fixture(scope="module", params=LIBRARIES)
def by_signature(request, pinned, libraries):
    arch, extent = request.param.split()
    if extent == "all":
        catalog = ck_gen.load(ck=pinned, arch=arch, all_folders=True)
    else:
        catalog = libraries(arch)
    groups = defaultdict(list)
    for entry in catalog.keep(lambda entry: entry.typed):
        groups[entry.signature].append(entry)
    assert len(groups) > 50
    return catalog.gpu, groups


def tensors_of(entry):
    """What `verify` passes to the instance. Running it has shown that to be what it takes."""
    try:
        call = entry.typed.call()
    except ck_gen.CkGenError:  # it has several A or B
        return entry.values["ADataType"], entry.values["BDataType"], entry.values["DsDataType"]
    tensors = [each._replace(computed="") for each in (call.a, call.b, *call.ds, call.c)]
    return repr((tensors, call.blocks, call.scales, call.a_op, call.b_op, call.c_op))


def test_one_signature_means_the_same_tensors_in_the_same_memory(by_signature):
    gpu, groups = by_signature
    for signature, entries in groups.items():
        calls = defaultdict(dict)
        for entry in entries:
            needs = entry.typed.requirements(gpu)
            if not needs.fault:
                calls[needs.variant][tensors_of(entry)] = entry.name
        assert [own for own in calls.values() if len(own) > 1] == [], str(signature)


def test_each_signature_is_read_back_from_its_text_and_leads_to_its_folder(by_signature):
    gpu, groups = by_signature
    for signature, entries in groups.items():
        for dtype in (signature.dtype, signature.dtype_on(gpu)):
            assert parse_signature(signature.op, dtype, signature.layout, gpu.fp8) == signature
        has_it = {origin.folder for entry in entries for origin in entry.origins}
        assert has_it & {*DEFAULT_FOLDERS, *folders_for([signature], gpu)}, (str(signature), has_it)


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("torch.bfloat16", "bf16"),
        ("FP8/fp8/bf16+rowwise", "f8_fnuz/f8_fnuz/bf16+MultiplyMultiply+f32+f32+Row+Col"),
        ("f16+bias", "f16+Add+f16+Row"),
        ("f16+bias:f32+Relu", "f16+AddRelu+f32+Row"),
        ("f8_ocp/f8_ocp/bf16+scale1x128x128", "f8_ocp/f8_ocp/bf16+scale1x128x128"),
    ],
)
def test_short_words_stand_for_cks_own(short, full):
    assert parse_signature("gemm", short, "rcr", "fnuz").dtype == full

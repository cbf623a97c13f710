import pytest

from ck_gen.ck import rocm
from ck_gen.ck.gpus import find_gpu


def test_a_chip_differs_from_the_model_of_its_generation():
    assert [find_gpu(name).wave_size for name in ("gfx900", "gfx906", "gfx1031")] == [64, 64, 32]
    assert [find_gpu(name).compute_units for name in ("gfx1031", "gfx1032")] == [40, 32]
    assert set(find_gpu("gfx9-4-generic").instructions) == {"f16", "bf16", "f32", "f64", "i8"}


def test_a_radeon_card_is_its_chip_with_its_own_compute_units():
    cards = map(find_gpu, ("rx9070", "RX7800XT"))
    assert [(gpu.name, gpu.compute_units) for gpu in cards] == [("gfx1201", 56), ("gfx1101", 60)]


def test_hip_counts_pairs_of_compute_units_only_on_rdna():
    names = "gfx906", "gfx942", "gfx1030", "gfx1151", "gfx12-generic"
    assert [find_gpu(name).units_in_a_processor for name in names] == [1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    ("variable", "installed", "expected"),
    [
        ("", "usual/llvm/bin/clang++ path/clang++", "usual/llvm/bin/clang++"),
        ("", "usual/bin/amdclang++ path/clang++", "usual/bin/amdclang++"),
        ("", "usual/bin/hipcc path/amdclang++", "path/amdclang++"),
        ("", "path/clang++", "path/clang++"),
        ("ROCM_HOME", "own/lib/llvm/bin/clang++ path/hipcc", "own/lib/llvm/bin/clang++"),
        ("ROCM_PATH", "own/bin/hipcc usual/bin/hipcc", "own/bin/hipcc"),
    ],
)
def test_the_compiler_is_rocms_own(variable, installed, expected, tmp_path, monkeypatch):
    for name in installed.split():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.setattr(rocm, "_DEFAULT_ROOT", str(tmp_path / "usual"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    for name in rocm.ROOT_VARIABLES:
        monkeypatch.setenv(name, str(tmp_path / "own") if name == variable else "")
    assert rocm.installed_compiler() == str(tmp_path / expected)

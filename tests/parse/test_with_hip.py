"""HIP's own headers, in place of the minimal ones."""

import pytest

import ck_gen
from ck_gen import CkGenError
from tools.support.paths import SOURCES
from tools.support.toolchain import HIPCC, ROCM

pytestmark = pytest.mark.toolchain


def test_a_file_that_hipcc_accepts_is_read(pinned, tmp_path, monkeypatch):
    (file := tmp_path / "a.hip").write_text(f"""
        #include <hip/hip_bfloat16.h>
        #include <hip/hip_fp16.h>
        #include "{SOURCES}/universal_gemm.cpp"
        hip_bfloat16 a;
        __half b;
    """)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(CkGenError, match=r"hip_bfloat16.*ROCM_PATH or --compiler"):
        ck_gen.load(file)
    expected = ck_gen.load(SOURCES / "universal_gemm.cpp")
    assert ck_gen.load(file, compiler=HIPCC) == expected
    monkeypatch.setenv("ROCM_PATH", str(ROCM))
    assert ck_gen.load(file) == expected

import pytest

from tools.confirm_registrations import compare

pytestmark = pytest.mark.toolchain


@pytest.mark.parametrize(
    "arch",
    ["gfx942", *(pytest.param(each, marks=pytest.mark.wide) for each in ("gfx90a", "gfx950"))],
)
def test_we_emit_exactly_the_types_that_ck_registers(pinned, tmp_path, arch):
    count, invented, lost = compare(pinned, arch, tmp_path)
    assert count > 4000
    assert (invented, lost) == (0, 0)

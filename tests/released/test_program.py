"""What a release offered keeps working. If one of these fails, mend the code and not the test."""

import sys

from tools.support.paths import MINI, ROOT
from tools.support.toolchain import run


def test_a_program_for_an_earlier_release_still_runs(compiler, tmp_path):
    program = ROOT / "fixtures/released/program.py"
    (folder := tmp_path / "empty").mkdir()
    output = run(sys.executable, program, MINI, compiler, ROOT / "fixtures/stored", cwd=folder)
    assert output == "everything works\n"

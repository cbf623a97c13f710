import json

from hypothesis import given
from hypothesis import strategies as st

from ck_gen import CkGenError, CompileReport
from ck_gen.io.inputs import Inputs
from ck_gen.loading.cpp_files import cpp_files
from tools.support.paths import ROOT

JUNK = st.sampled_from([None, 7, 1e999, "", 'c++ "x', "@absent", "\0", [], [7], ["c++", "-I"], {}])


@given(st.sampled_from(["directory", "file", "command", "arguments"]), JUNK)
def test_a_damaged_compile_command_is_read_or_refused_by_name(tmp_path, key, junk):
    good = {"directory": ".", "file": "a.cpp", "command": "c++ -DA a.cpp"}
    database = tmp_path / "compile_commands.json"
    database.write_text(json.dumps([good, good | {key: junk}]))
    try:
        assert cpp_files(database, Inputs())[0].options == ("-DA",)
    except CkGenError as error:
        assert error.location.file == str(database)


@given(st.sampled_from(["id", "status", "resources", "seconds", "flags"]), JUNK)
def test_a_damaged_compile_report_is_read_or_refused_by_name(tmp_path, key, junk):
    data = json.loads((ROOT / "fixtures/stored/compile-report-v1.json").read_text())
    data["instances"][0][key] = junk
    (file := tmp_path / "report.json").write_text(json.dumps(data))
    try:
        assert len(CompileReport.read(file).faults(["gfx942"])) == 3
    except CkGenError as error:
        assert error.location.file == str(file)

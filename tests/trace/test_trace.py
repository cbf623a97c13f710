"""The names in `fixtures/kernel_names.json` are symbols of code objects that hipcc compiled from
our output. The toolchain tests compile and trace such objects afresh."""

import csv
import gzip
import json
import re
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError
from ck_gen.trace.demangle import demangled
from tools.support.paths import ROOT
from tools.support.traces import ROCPROF_V1, write_chrome, write_rocprof

NAMES = json.loads((ROOT / "fixtures/kernel_names.json").read_text())
GEMM, OTHER_GEMM = "c9446cc938bb", "1fb57b04ac47"
LAUNCHES = [[("relu", 5)], [("copy", 2)], [("relu", 3)]]


def times(profile):
    return [(kernel.name, kernel.calls, kernel.microseconds) for kernel in profile.kernels]


@pytest.mark.parametrize("id_", NAMES)
def test_a_name_leads_back_to_its_instance_however_it_is_written(real, tmp_path, id_):
    plain = demangled(NAMES[id_])
    forms = [NAMES[id_], f"{NAMES[id_]}.kd", f"{plain} [clone .kd]", plain.replace(">>", "> >")]
    file = write_chrome(tmp_path / "t.json", [[(name, 1)] for name in forms])
    (kernel,) = ck_gen.read_trace(file, real).kernels
    assert kernel.calls == 4
    assert real[id_] in kernel.instances
    layouts = dict.fromkeys(("a_layout", "b_layout", "c_layout"), "NHWGC")
    assert (
        len(kernel.instances) == 1 or len({e.typed.vary(**layouts) for e in kernel.instances}) == 1
    )


def test_an_unknown_instance_is_described_and_a_cut_name_is_left(real, tmp_path):
    launches = [[(NAMES[GEMM], 2)], [(demangled(NAMES[GEMM])[:400], 1)]]
    others = real.keep(lambda entry: entry.id != GEMM)
    whole, cut = ck_gen.read_trace(write_chrome(tmp_path / "t.json", launches), others).kernels
    assert whole.description == "universal_gemm 16x16x64 bf16 v1 Interwave Default"
    assert (whole.instances, cut.instances, cut.description) == ((), (), "")


def test_the_formats_agree(mini, tmp_path):
    chrome = write_chrome(tmp_path / "t.json", LAUNCHES)
    (tmp_path / "t.json.gz").write_bytes(gzip.compress(chrome.read_bytes()))
    (tmp_path / "bare.json").write_text(json.dumps(json.loads(chrome.read_text())["traceEvents"]))
    write_rocprof(tmp_path / "v3.csv", LAUNCHES)
    write_rocprof(tmp_path / "v1.csv", LAUNCHES, ROCPROF_V1)
    for file in tmp_path.iterdir():
        assert times(ck_gen.read_trace(file, mini)) == [("relu", 2, 8), ("copy", 1, 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"traceEvents": [{"ph": "X", "cat": "cpu_op"}]}', "holds no GPU kernel"),
        ('{"traceEvents": [{"ph": "M"}, {"ph": "X", "ca', "not valid JSON after event 1"),
        ('[{"ph": "X", "cat": "kernel", "name": "k", "ts": 1}]', "missing required field `dur`"),
        ("KernelName,BeginNs,EndNs\nk,5,4\n", ":2: this kernel ends before it starts"),
        ("Name,Calls\nk,5\n", "found no header row"),
    ],
)
def test_errors(mini, tmp_path, content, message):
    (tmp_path / "t").write_text(content)
    with pytest.raises(CkGenError, match=message):
        ck_gen.read_trace(tmp_path / "t", mini)


@given(st.sampled_from([write_chrome, write_rocprof]), st.data())
def test_no_damage_gives_a_traceback(mini, tmp_path, write, data):
    content = (file := write(tmp_path / "t", LAUNCHES)).read_bytes()
    place = data.draw(st.integers(0, len(content)))
    file.write_bytes(content[:place] + data.draw(st.binary(max_size=3)) + content[place + 1 :])
    try:
        assert 1 <= sum(kernel.calls for kernel in ck_gen.read_trace(file, mini).kernels) <= 3
    except CkGenError as error:
        assert error.location.file == str(file)


@pytest.mark.parametrize("as_graphs", [True, False])
def test_two_runs(cli, pinned, tmp_path, snapshot, as_graphs):
    def run(name, step):
        steps = [step] * 10 if as_graphs else [[kernel] for kernel in step * 10]
        return write_chrome(tmp_path / name, [[("fill", 50)], *steps])

    old = run("a.json", [("norm", 3), (NAMES[GEMM], 40), ("relu", 2), ("cast", 1), ("sum", 4)])
    new = run("b.json", [("norm", 3), (NAMES[OTHER_GEMM], 30), ("relu", 2), ("sum", 5), ("=x", 1)])
    assert cli("trace", old, new, ck=pinned).stdout == snapshot(name="two runs")
    if as_graphs:
        (replaced,) = json.loads(cli("trace", old, new, "--format=json", ck=pinned).stdout)[
            "replaced"
        ]
        assert (replaced["old_ids"], replaced["new_ids"]) == ([GEMM], [OTHER_GEMM])
        rows = csv.DictReader(cli("trace", new, "--format=csv", ck=pinned).stdout.splitlines())
        assert list(rows)[-1]["kernel"] == "'=x"


@pytest.mark.parametrize("id_", NAMES)
def test_a_kernel_of_another_ck_is_read_by_its_pattern(real, tmp_path, caplog, id_):
    other = re.sub(r"Gridwise\w+<", r"GridwiseRenamed<true, ", demangled(NAMES[id_]), count=1)
    file = write_chrome(tmp_path / "t.json", [[(other.replace("unsigned short", "__bf16"), 1)]])
    (kernel,) = ck_gen.read_trace(file, real).kernels
    assert real[id_] in kernel.instances and len(kernel.instances) <= 8
    assert "another version of CK made 1 kernel" in caplog.text

    (unknown,) = ck_gen.read_trace(file, real.select(ids=[])).kernels
    entry = real[id_]
    assert (
        f"{'x'.join(map(str, entry.typed.tile_sizes().values()))} {entry.typed.a_dtype}"
        in unknown.description
    )


def test_other_kernels_of_ck_go_by_their_names(mini, tmp_path):
    names = [
        "void ck::kernel_novel<ck::GridwiseNovel<256, float, float, _Float16, ck::Sequence<1>>>()",
        "void ck::detail::(anonymous namespace)::kernel_fill<float>(float*)",
        "void ck::kernel_deep<ck::Gridwise<" + "ck::Tuple<" * 5000 + ">" * 5002,
    ]
    file = write_chrome(tmp_path / "t.json", [[(name, 3 - n)] for n, name in enumerate(names)])
    described = [kernel.description for kernel in ck_gen.read_trace(file, mini).kernels]
    assert described == ["kernel_novel f32/f32/f16", "kernel_fill", ""]


def test_rocprofv3s_database_and_json(mini, tmp_path):
    start, big = 1_700_000_000_000_000_000, 18_000_000_000_000_000_001
    runs = [
        (1, start, start + 5000),
        (2, start + 6000, start + 8000),
        (1, start + 9000, start + 12000),
    ]
    names = {1: "relu", 2: "copy"}
    with sqlite3.connect(tmp_path / "a?b.db") as database:
        database.execute("CREATE TABLE runs (name, start, end, queue_id, stream_id, stack_id)")
        database.execute("CREATE VIEW kernels AS SELECT * FROM runs")
        rows = [(names[kernel], *times) for kernel, *times in runs]
        database.executemany("INSERT INTO runs VALUES (?, ?, ?, 1, 0, NULL)", rows)
    database.close()
    dispatches = [
        {
            "start_timestamp": first,
            "end_timestamp": last,
            "correlation_id": {"internal": number},
            "dispatch_info": {
                "kernel_id": kernel,
                "agent_id": {"handle": big},
                "queue_id": {"handle": 1},
            },
        }
        for number, (kernel, first, last) in enumerate(runs)
    ]
    symbols = [{"kernel_id": id_, "kernel_name": f"{name}.kd"} for id_, name in names.items()]
    whole = {"buffer_records": {"kernel_dispatch": dispatches}, "kernel_symbols": symbols}
    (tmp_path / "t.json").write_text(json.dumps({"rocprofiler-sdk-tool": [whole]}))
    for file in list(tmp_path.iterdir()):
        assert times(ck_gen.read_trace(file, mini)) == [("relu", 2, 8), ("copy", 1, 2)]

    event = {"ph": "X", "cat": "kernel", "name": "k", "ts": 0.5, "dur": 1.5, "args": {"id": big}}
    (tmp_path / "t.json").write_text(json.dumps([event]))
    assert times(ck_gen.read_trace(tmp_path / "t.json", mini)) == [("k", 1, 1.5)]

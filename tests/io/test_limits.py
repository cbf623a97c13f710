import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import CkGenError
from ck_gen.io import json_stream, text
from tools.support.paths import MINI


def test_deep_json_is_refused(mini, tmp_path):
    (tmp_path / "t.json").write_text("[" * 200_000)
    with pytest.raises(CkGenError, match=r"t\.json: nested deeper than the limit of 200"):
        ck_gen.read_trace(tmp_path / "t.json", mini)


@given(st.lists(st.text('[{"\\a')), st.integers(1, 5))
def test_brackets_in_strings_are_no_nesting(tmp_path, monkeypatch, strings, chunk_size):
    monkeypatch.setattr(text, "_CHUNK_SIZE", chunk_size)
    monkeypatch.setattr(json_stream, "DEEPEST_JSON", 1)
    (file := tmp_path / "t.json").write_text(json.dumps(strings))
    assert list(json_stream.json_items(file, "item", "string")) == strings
    file.write_text(json.dumps([*strings, []]))
    with pytest.raises(CkGenError, match="nested deeper"):
        list(json_stream.json_items(file, "item", "string"))


def test_a_long_line_is_refused(tmp_path):
    (tmp_path / "s.csv.gz").write_bytes(gzip.compress(b"M,N,K\n" + b"1" * (17 << 20), 1))
    with pytest.raises(CkGenError, match=r"gz:2: this line is longer than the limit of 16 MB"):
        ck_gen.read_shapes(tmp_path / "s.csv.gz")


@pytest.mark.parametrize("use", ["G<64, T40> op;", "T40* pointer; G<64, T40>* op;"])
def test_a_type_that_doubles_forty_times_is_refused(source, use):
    aliases = "".join(f"using T{n + 1} = Pair<T{n}, T{n}>;\n" for n in range(40))
    file = source(f"template <class, class> struct Pair {{}};\nusing T0 = int;\n{aliases}{use}")
    with pytest.raises(CkGenError, match="more than the limit of 10,000 parts"):
        ck_gen.load(file, ck=MINI)

import ast

import ck_gen
from tests.support.paths import ROOT

# Each may import only those before it.
LAYERS = [
    *(
        "errors",
        "files",
        "progress",
        "stored",
        "sheets",
        "uptodate",
        "download",
        "gpus",
        "tree",
        "model",
    ),
    *("spelling", "parse", "families", "catalog", "workload", "compare", "trace"),
    *("emit", "compiling"),
    *("inductor", "report", "cli"),
]


def imports():
    for file in (ROOT / "ck_gen").rglob("*.py"):
        own = file.relative_to(ROOT / "ck_gen").with_suffix("").parts[0]
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((own, f"{node.module}.{alias.name}".split(".")) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((own, alias.name.split(".")) for alias in node.names)


def test_imports_point_one_way():
    public = {*ck_gen.__all__, "__version__"}
    pairs = {(own, name[1]) for own, name in imports() if name[0] == "ck_gen" and name[1:]}
    inner = [(own, used) for own, used in pairs if "__" not in own and used not in public]
    assert len(inner) > 30
    assert [(own, used) for own, used in inner if LAYERS.index(used) > LAYERS.index(own)] == []


def test_only_the_parser_touches_libclang():
    assert {own for own, name in imports() if name[0] == "clang"} == {"parse"}

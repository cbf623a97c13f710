"""The layout that docs/architecture.md describes."""

import ast
import graphlib
from collections import defaultdict

import ck_gen
import ck_gen.families
from ck_gen.problems.kinds import all_kinds
from tools.support.paths import ROOT

# Each may import only those before it.
LAYERS = """errors model spelling io ck parse limits problems families derivation catalog loading
    shapes tuning compare trace emit library compile emulator run inductor torch_package
    report commands cli""".split()  # noqa: SIM905
# These two are copied into wheels, and run without ck-gen.
SHIPPED = {"ck4inductor", "runtime"}
FILES = [
    file
    for file in (ROOT / "ck_gen").rglob("*.py")
    if SHIPPED.isdisjoint(file.relative_to(ROOT).parts)
]
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        file.read_text()
    )
    for file in FILES
}


def imports():
    """Each module with each one that it imports, also lazily or only for type checks."""
    for module, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    inner = f"{node.module}.{alias.name}"
                    yield module, inner if inner in MODULES else node.module


def test_imports_point_one_way():
    inner = [(own, used) for own, used in imports() if "__" not in own and used in MODULES]
    layers = {
        (own.split(".")[1], used.split(".")[1]) for own, used in inner if "." in own and "." in used
    }
    assert len(layers) > 30
    assert [(own, used) for own, used in layers if LAYERS.index(used) > LAYERS.index(own)] == []


def test_there_is_no_import_circle():
    graph = defaultdict(set)
    for own, used in imports():
        graph[own].add(used)
    del graph["ck_gen"]  # it imports its public names on first use
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) > 100


def test_only_the_workers_code_touches_libclang():
    users = {own for own, used in imports() if used.startswith(("clang", "ck_gen.parse.clang"))}
    assert {own.rpartition(".")[0] for own in users} == {"ck_gen.parse.clang"}


def test_no_package_hides_a_public_name():
    """Importing a package `ck_gen.load` would replace the function of that name."""
    assert [name for name in ck_gen.__all__ if f"ck_gen.{name}" in MODULES] == []


def test_only_a_familys_own_file_and_inductors_table_name_its_class():
    families = {f"ck_gen.families.{name}" for name in ck_gen.families.FAMILY_NAMES}
    users = {own for own, used in imports() if used in families}
    assert users == {"ck_gen.inductor.targets"}


def test_emitting_only_renders():
    layers = {
        used.split(".")[1]
        for own, used in imports()
        if own.startswith("ck_gen.emit") and used.startswith("ck_gen.")
    }
    tuning = {
        used for own, used in imports() if own.startswith("ck_gen.emit") and ".tuning" in used
    }
    assert layers.isdisjoint({"parse", "loading", "shapes"})
    assert tuning == {"ck_gen.tuning.table", "ck_gen.tuning.shortlist"}  # values, and no files


def test_only_its_families_and_the_readers_of_other_tools_name_a_kind_of_problem():
    kinds = tuple(f"ck_gen.problems.{kind.name}" for kind in all_kinds())
    users = {own for own, used in imports() if used.startswith(kinds) and not own.startswith(kinds)}
    assert {own for own in users if not own.startswith("ck_gen.families.")} == {
        *("ck_gen.shapes.blas", "ck_gen.shapes.miopen", "ck_gen.shapes.torch_shapes"),
        *("ck_gen.shapes.torch_convolutions", "ck_gen.shapes.torch_experts"),
        *("ck_gen.shapes.ck_profiler", "ck_gen.shapes.miopen_database"),
        "ck_gen.tuning.aiter_experts",
        *("ck_gen.tuning.aiter", "ck_gen.inductor.targets"),
    }

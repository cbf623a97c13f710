"""The CMake project of a library, and the package that it installs."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from ck_gen.ck.ck_build import common_options
from ck_gen.ck.flags import optional_flags, target_flags
from ck_gen.ck.gpus import Gpu
from ck_gen.emit import cpp
from ck_gen.emit.library_plan import LibraryPlan
from ck_gen.emit.render import render
from ck_gen.io.includes import Include, SearchPath
from ck_gen.io.inputs import files_in


class SourceSet(NamedTuple):
    """Sources that are compiled with the same options."""

    paths: Sequence[str]
    gpus: Sequence[Gpu]
    llvm_options: Sequence[str]


def cmake_files(plan: LibraryPlan, sets: Sequence[SourceSet]) -> dict[str, str]:
    common = common_options(plan.tree, plan.gpus)
    options = optional_flags(common.clang, plan.speedups.llvm_options(common.llvm))
    context = {"plan": plan, "target_flags": target_flags}
    operations = {entry.instance.operation for entry in plan.whole}
    return {
        "CMakeLists.txt": render(
            "library/CMakeLists.txt", **context, sets=sets, common_options=options
        ),
        "cmake/usage.cmake": render("library/usage.cmake", **context),
        "cmake/config.cmake.in": render("library/config.cmake", **context),
        "cmake/same_ck.cmake": render(
            "library/same_ck.cmake",
            hashes=_header_hashes(plan),
            declaring={h for each in operations for h in (each.header, each.interface.header)},
        ),
        "paths.cmake": render(
            "library/paths.cmake", plan=plan, inputs=files_in(plan.inputs.states)
        ),
    }


def _header_hashes(plan: LibraryPlan) -> dict[str, str]:
    """By path in the tree, for each header of CK that the instances are built from."""
    search = SearchPath([f"-I{folder}" for folder in plan.tree.include_dirs])
    names = [name for name in cpp.headers(plan.whole) if not name.startswith("/")]
    contents = search.reachable(map(Include, ["ck/ck.hpp", *names]))
    plan.inputs.add_paths(*contents)
    return {
        plan.tree.portable(file): hashlib.sha256(content).hexdigest()
        for file, content in sorted(contents.items())
    }

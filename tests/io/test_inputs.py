"""Whatever is done to a project, the cached answer is the fresh one, and the compiler's."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import ck_gen
from ck_gen.io.inputs import files_in
from tools.support.paths import MINI
from tools.support.toolchain import run

# It includes nothing of CK or the system, so that a cold read takes little time.
SOURCE = """
struct BaseOperator {};
struct Interface : BaseOperator {};
template <int Rows> struct Op : Interface { bool IsSupportedArgument(); };
#include "rows.h"
#if __has_include(<extra.h>)
#include <extra.h>
#else
#define EXTRA 0
#endif
Op<ROWS + EXTRA + SHIFT> op;
"""
FOLDERS = ("first", "second", "in_cpath", "linked")
HEADERS = {"rows.h": "ROWS", "extra.h": "EXTRA"}
folders, headers = st.sampled_from((".", *FOLDERS)), st.sampled_from(sorted(HEADERS))


class Project(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        for folder in ("first", "second", "in_cpath", "last"):
            (self.root / folder).mkdir()
        (self.root / "linked").symlink_to("first")
        (self.root / "last/rows.h").write_text("#define ROWS 1")
        (self.root / "own.cpp").write_text(SOURCE)
        self.order, self.shift, self.cpath, self.edits = ["first", "linked"], 0, "in_cpath", 0

    def teardown(self):
        shutil.rmtree(self.root)

    @rule(folder=folders, name=headers)
    def write(self, folder, name):
        self.edits += 1
        (file := self.root / folder / name).unlink(missing_ok=True)
        file.write_text(f"#define {HEADERS[name]} {100 * self.edits}")
        os.utime(file, (5, 5))

    @rule(folder=folders, name=headers)
    def remove(self, folder, name):
        (self.root / folder / name).unlink(missing_ok=True)

    @rule(target_folder=st.sampled_from(["first", "second", "in_cpath"]))
    def relink(self, target_folder):
        (self.root / "linked").unlink()
        (self.root / "linked").symlink_to(target_folder)

    @rule(order=st.lists(st.sampled_from(FOLDERS), unique=True), shift=st.integers(0, 1))
    def change_options(self, order, shift):
        self.order, self.shift = order, shift

    @rule(folder=st.sampled_from(FOLDERS))
    def change_the_environment(self, folder):
        self.cpath = folder

    @rule()
    def touch(self):
        for file in self.root.rglob("*.h"):
            os.utime(file)

    @invariant()
    def agrees(self):
        include_dirs = [self.root / folder for folder in (*self.order, "last")]
        define, source = f"SHIFT={self.shift}", self.root / "own.cpp"

        def load():
            return ck_gen.load(source, ck=MINI, include_dirs=include_dirs, defines=define)

        with mock.patch.dict(os.environ, CPATH=str(self.root / self.cpath)):
            warm = load()
            with mock.patch("ck_gen.parse.session.Session.cached", return_value=None):
                assert load() == warm
            compiler = ["g++", *(f"-I{folder}" for folder in include_dirs), f"-D{define}", source]
            terms = re.search(r"Op<(.*)> op", run(*compiler, "-E"))[1].split("+")
            read = run(*compiler, "-M").split()

        assert warm.entries[0].values["Rows"] == sum(map(int, terms))
        ours = {Path(file).resolve() for file in files_in(warm.context.inputs)}
        theirs = {Path(file).resolve() for file in read if file.startswith(str(self.root))}
        assert theirs == {
            file for file in ours if file.is_relative_to(self.root) and file.is_file()
        }


TestProject = Project.TestCase
TestProject.settings = settings(max_examples=3, stateful_step_count=8, phases=[Phase.generate])

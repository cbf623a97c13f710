"""Run CK's registration functions on the host, and compare their types with ours by mangled name.

Nothing of the parser decides here which calls are reached or what their types are.
"""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

import ck_gen
from ck_gen.emit import cpp
from ck_gen.parse.session import open_session
from ck_gen.parse.units import plan
from ck_gen.spelling import spell_instance
from ck_gen.tree import find_tree
from tests.support.toolchain import host_program, run

pytestmark = pytest.mark.toolchain

RECORDER = """
#pragma once
#include <cstdio>
#include <memory>
#include <tuple>
#include <typeinfo>
#include <vector>
template <class Row> void say(const char* who) { printf("%s %s\\n", who, typeid(Row*).name()); }
namespace ck::tensor_operation::device::instance {
namespace std { using namespace ::std; template <class...> struct tuple {}; }
inline auto add_device_operation_instances = []<class... Rows>(auto&, std::tuple<Rows...>) {
    ((::std::is_null_pointer_v<Rows> ? void() : ::say<Rows>("ck")), ...);
};
}
"""
SHARDS = """
#pragma once
namespace ck::util { template <class T, int, int> using filter_tuple_by_modulo_t = T; }
"""


def program(kernels, units, entries):
    lines = ['#include "ck/ck.hpp"', '#include "ck/host_utility/device_prop.hpp"']
    lines += ['#include "ck/library/tensor_operation_instance/add_device_operation_instance.hpp"']
    lines += ['#include "ck/utility/filter_tuple.hpp"', *(f"#include {name}" for name in kernels)]
    calls = []
    for group, unit in enumerate(units):
        lines += [f"#define instance instance::g{group}", *(f"#include {n}" for n in unit.includes)]
        for number, (file, body) in enumerate(unit.overlay.items()):
            scope = f"instance::g{group}::s{number}"
            lines += ["#undef instance", f"#define instance {scope}", body]
            for function in re.findall(r"void\s+(add_\w+)", body):
                shard = "<1, 0>" if file.endswith(".in") else ""
                calls.append(f"call(ck::tensor_operation::device::{scope}::{function}{shard});")
        lines.append("#undef instance")
    calls += [f'say<{spell_instance(entry.instance)}>("ours");' for entry in entries]
    caller = "template <class List> void call(void (*add)(List&)) { List list; add(list); }"
    return "\n".join([*lines, caller, "int main() {", *calls, "}"])


@pytest.mark.parametrize("arch", ["gfx942", "gfx90a", "gfx950"])
def test_we_emit_exactly_the_types_that_ck_registers(pinned, tmp_path, arch):
    catalog, tree = ck_gen.load(ck=pinned, arch=arch), find_tree(pinned)
    for name, text in {
        "ck/config.h": cpp.config_header([catalog.gpu]),
        "ck/library/tensor_operation_instance/add_device_operation_instance.hpp": RECORDER,
        "ck/utility/filter_tuple.hpp": SHARDS,
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    by_kernels = defaultdict(list)
    with open_session(tree, catalog.gpu) as session:
        for unit in plan(
            session, [s for f in tree.folders() for s in tree.sources(f, catalog.gpu)]
        ):
            by_kernels[unit.kernels].append(unit)

    def types(number, kernels):
        entries = [e for e in catalog if f'"{e.instance.operation.header}"' in kernels]
        text = program(kernels, by_kernels[kernels], entries)
        binary = host_program(text, tmp_path / str(number), [tmp_path, *tree.include_dirs])
        return run(binary, env={"GPU": arch}).splitlines()

    with ThreadPoolExecutor(2) as threads:
        lines = [
            line.split() for part in threads.map(types, range(99), by_kernels) for line in part
        ]
    ours, cks = ({name for who, name in lines if who == side} for side in ("ours", "ck"))
    assert len(ours) == len(catalog)
    assert (len(ours - cks), len(cks - ours)) == (0, 0)

"""`make confirm`: run CK's registration functions on the host, and compare their types with ours.

Types are compared by mangled name. Nothing of the parser decides here which calls are reached or
what their types are.
"""

import re
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ck_gen
from ck_gen.ck.ck_build import library_sources
from ck_gen.ck.tree import find_tree
from ck_gen.emit import cpp
from ck_gen.io.digests import digest_of
from ck_gen.parse.session import open_session
from ck_gen.parse.source_text import split_source
from ck_gen.parse.units import kernel_headers
from ck_gen.spelling import spell_instance
from tools.support.toolchain import host_program, run

LIBRARY = "ck/library/tensor_operation_instance"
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
WRAPPING_RECORDER = """
#pragma once
#include "ck/tensor_operation/gpu/device/impl/device_grouped_conv_bwd_weight_explicit_xdl.hpp"
namespace ck::tensor_operation::device::instance {
template <int N, class A, class B, class C, class D, class E, class F, class G, class H, class I,
          class Table>
void add_explicit_gemm_device_operation_instances(auto&)
{
    []<class... Rows>(std::tuple<Rows...>) {
        (::say<DeviceGroupedConvBwdWeight_Explicit_Xdl<N, A, B, C, D, E, F, G, H, I, Rows>>("ck"),
         ...);
    }(Table{});
}
}
"""
WRAPPING = f"{LIBRARY}/add_grouped_conv_bwd_wei_exp_device_operation_instance.hpp"


def program(kernels, bodies_by_includes, entries):
    lines = ['#include "ck/ck.hpp"', '#include "ck/host_utility/device_prop.hpp"']
    lines += [f'#include "{LIBRARY}/add_device_operation_instance.hpp"']
    lines += ['#include "ck/utility/filter_tuple.hpp"', *(f"#include {name}" for name in kernels)]
    lines += [f'#include "{WRAPPING}"'] * any("explicit" in name for name in kernels)
    calls = []
    for group, (includes, bodies) in enumerate(bodies_by_includes.items()):
        lines += [f"#define instance instance::g{group}", *(f"#include {n}" for n in includes)]
        for number, (file, body) in enumerate(bodies.items()):
            scope, shard = f"instance::g{group}::s{number}", "<1, 0>" * (file.suffix == ".in")

            def renamed(_, scope=scope, shard=shard):  # as some functions are overloaded
                calls.append(f"call(ck::tensor_operation::device::{scope}::f{len(calls)}{shard});")
                return f"void f{len(calls) - 1}"

            lines += ["#undef instance", f"#define instance {scope}"]
            lines.append(re.sub(r"(?m)^void\s+add_\w+", renamed, body))
        lines.append("#undef instance")
    lines += [f'#include "{name}"' for name in cpp.headers(entries) if "library/" not in name]
    calls += [f'say<{spell_instance(entry.instance)}>("ours");' for entry in entries]
    caller = "template <class List> void call(void (*add)(List&)) { List list; add(list); }"
    return "\n".join([*lines, caller, "int main() {", *calls, "}"])


def compare(ck, arch, scratch, *, all_folders=False):
    """The counts of our instances, of those that CK doesn't register, and of those we lack."""
    catalog, tree = ck_gen.load(ck=ck, arch=arch, all_folders=all_folders), find_tree(ck)
    for name, text in {
        "ck/config.h": cpp.config_header(tree, [catalog.gpu]),
        f"{LIBRARY}/add_device_operation_instance.hpp": RECORDER,
        WRAPPING: WRAPPING_RECORDER,
        "ck/utility/filter_tuple.hpp": SHARDS,
    }.items():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).write_text(text)
    callers = {tree.root / o.registered_at.file for entry in catalog for o in entry.origins}
    programs, kernels_of = defaultdict(lambda: defaultdict(dict)), {}
    with open_session(tree, catalog.gpu) as session:
        folders = tree.folders(everything=all_folders)
        sources = library_sources(tree, catalog.gpu, folders, session.inputs)
        for source in sorted({*sources.listed, *callers}):
            includes, body = split_source(session.inputs, source)
            if "device_operation_instances" not in body:
                continue  # it only calls the functions of other sources
            kernels_of[source] = kernel_headers(session, includes)
            programs[kernels_of[source]][includes][source] = body
    entries = defaultdict(list)
    for entry in catalog:
        entries[kernels_of[tree.root / entry.origins[0].registered_at.file]].append(entry)

    def types(kernels, groups, ours):
        text = program(kernels, groups, ours)
        try:
            binary = host_program(text, scratch / digest_of(text), [scratch, *tree.include_dirs])
        except AssertionError:
            if len(groups) == 1:
                raise
            # A header that is read only once can't serve two groups, so each gets a program.
            parts = zip(groups.items(), [ours, *[[]] * len(groups)], strict=False)
            return [line for group, own in parts for line in types(kernels, dict([group]), own)]
        return run(binary, env={"GPU": arch}).splitlines()

    with ThreadPoolExecutor(2) as threads:
        parts = threads.map(lambda key: types(key, programs[key], entries[key]), programs)
        lines = [
            line.split() for part in parts for line in part if line.startswith(("ck ", "ours "))
        ]
    ours, cks = ({name for who, name in lines if who == side} for side in ("ours", "ck"))
    assert len(ours) == len(catalog)
    return len(ours), len(ours - cks), len(cks - ours)


def main(arch, *trees):
    """Without trees, it reads the pinned one."""
    faults = 0
    for tree in trees or [ck_gen.fetch()]:
        with tempfile.TemporaryDirectory() as scratch:
            count, invented, lost = compare(tree, arch, Path(scratch), all_folders=not trees)
        print(f"{tree}: {count} types; {invented} that CK doesn't register; {lost} that we lack")
        faults += invented + lost
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

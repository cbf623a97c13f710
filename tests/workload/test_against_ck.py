"""Our support check against CK's own `IsSupportedArgument`, run on the host."""

import math
import random
from collections import Counter

import attrs
import pytest

from ck_gen import ConvShape, GemmShape
from ck_gen.ck.gpus import GPUS
from ck_gen.ck.tree import find_tree
from ck_gen.emit import cpp
from ck_gen.spelling import spell_instance
from tools.support.paths import FAMILY_NAMES
from tools.support.toolchain import host_program, run

pytestmark = pytest.mark.toolchain

INSTANCES, PROBLEMS = 16, 150
ASK = {
    "universal_gemm": """
        int m, n, k, batch, split; std::cin >> m >> n >> k >> batch >> split;
        auto argument = Op::MakeArgument({}, {}, {}, m, n, k, k, k, n, split, {}, {}, {});
    """,
    "batched_gemm": """
        int m, n, k, batch, split; std::cin >> m >> n >> k >> batch >> split;
        auto argument = Op::MakeArgument(
            {}, {}, {}, {}, m, n, k, batch, k, k, {}, n, 0, 0, {}, 0, {}, {}, {}, split);
    """,
    "grouped_conv_fwd": """
        std::array<int, Axes + 3> t[6]; std::array<int, Axes> s[3];
        for(auto& list : t) for(int& x : list) std::cin >> x;
        for(auto& list : s) for(int& x : list) std::cin >> x;
        auto argument = Op::MakeArgument({}, {}, {}, {}, t[0], t[1], t[2], t[3], {}, {},
                                         t[4], t[5], s[0], s[1], s[2], s[2], {}, {}, {});
        argument.p_workspace_ = &argument;
    """,
}


def program(family, entries):
    cases = (
        f"case {number}: yes = ask<{spell_instance(e.instance)}, "
        f"{e.values.get('NDimSpatial', 0)}>(); break;"
        for number, e in enumerate(entries)
    )
    return "\n".join(
        [
            '#include "ck/ck.hpp"',
            *(f'#include "{header}"' for header in cpp.headers(entries)),
            "template <class Op, int Axes> bool ask() {",
            ASK[family],
            "return Op::IsSupportedArgument(argument); }",
            "int main() { for(int which, yes; std::cin >> which; std::cout << yes) switch(which) {",
            *cases,
            "}}",
        ]
    )


def varied(entries, rng):
    """A sample with every pipeline, layout, type, padding and specialization, where it can."""
    fields = ("pipeline", "padding", "a_layout", "b_layout", "a_dtype", "b_dtype", "specialization")
    pool, seen = rng.sample(entries, len(entries)), set()
    for _ in range(INSTANCES):
        traits = {e.id: {(f, getattr(e.typed, f, None)) for f in fields} for e in pool}
        pool.remove(best := max(pool, key=lambda e: len(traits[e.id] - seen)))
        seen |= traits[best.id]
        yield best


def size(rng, tile):
    step = rng.choice([tile, tile, tile, tile, 8, 4, 1])
    return step * rng.randint(1, rng.choice([3, 12, 12, 40, 40, 300]) * tile // step)


def gemm_problem(kernel, rng):
    m, n, k = (size(rng, getattr(kernel, f"{d}_per_block")) for d in "mnk")
    if max(m * k, n * k, m * n) >= 2**31:  # CK's own products overflow
        return gemm_problem(kernel, rng)
    batch = rng.randint(1, 4) if kernel.family == "batched_gemm" else 1
    shape = GemmShape(m, n, k, batch, rng.choice([1, 1, 1, 2, 3, 16]))
    return shape, attrs.astuple(shape)


def strides(layout, names, lengths):
    length = dict(zip(names, lengths, strict=True))
    return [math.prod(length[inner] for inner in layout.partition(name)[2]) for name in names]


def conv_problem(kernel, rng):
    axes, width = kernel.spatial_dims, rng.choice([1, 1, 3])
    shape = ConvShape(
        groups=rng.choice([1, 1, 2, 3]),
        n=rng.choice([1, 2, 8, 32, 36, 256]),
        c=size(rng, 16),
        k=size(rng, 16),
        image=[rng.choice([4, 7, 8, 16, 16]) for _ in range(axes)],
        filter=width,
        stride=rng.choice([1, 1, 1, 2]),
        pad=rng.choice([0, width // 2, width // 2, width // 2, 1]),
    )
    image, window = "DHW"[-axes:], "ZYX"[-axes:]
    numbers = []
    for layout, names, lengths in (
        (kernel.a_layout, f"GNC{image}", (shape.groups, shape.n, shape.c, *shape.image)),
        (kernel.b_layout, f"GKC{window}", (shape.groups, shape.k, shape.c, *shape.filter)),
        (kernel.c_layout, f"GNK{image}", (shape.groups, shape.n, shape.k, *shape.output)),
    ):
        numbers += [*lengths, *strides(layout, names, lengths)]
        if math.prod(lengths) >= 2**31:
            return conv_problem(kernel, rng)
    if (shape.gemm.m + 256) * (max(shape.gemm.k, shape.gemm.n) + 256) >= 2**31:
        return conv_problem(kernel, rng)
    return shape, [*numbers, *shape.stride, *shape.dilation, *shape.pad]


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_we_say_what_ck_says(real, pinned, tmp_path, family):
    rng = random.Random(6)
    entries = list(varied(real.select(family=family).entries, rng))
    (tmp_path / "ck").mkdir()
    (tmp_path / "ck/config.h").write_text(cpp.config_header([real.gpu]))
    folders = [tmp_path, *find_tree(pinned).include_dirs]
    binary = host_program(program(family, entries), tmp_path / "ask", folders)

    problem = conv_problem if family == "grouped_conv_fwd" else gemm_problem
    asked = [
        (number, entry, *problem(entry.typed, rng))
        for number, entry in enumerate(entries)
        for _ in range(PROBLEMS)
    ]
    questions = "\n".join(" ".join(map(str, [number, *row])) for number, _, _, row in asked)
    for arch in ("gfx942", "gfx90a", "gfx950", "gfx1100"):
        answers = run(binary, input=questions, env={"GPU": arch})
        supports = {entry.id: entry.typed.requirements(GPUS[arch]) for entry in entries}
        tally, wrong = Counter(), []
        for (_, entry, shape, _), answer in zip(asked, answers, strict=True):
            refusal = supports[entry.id].why_not(shape)
            tally[refusal.rule if refusal else "yes"] += 1
            # CK says yes for an instance that is broken on another GPU than its own.
            is_excused = arch != "gfx942" and supports[entry.id].fault
            if (answer == "1") != (refusal is None) and not is_excused:
                wrong.append((arch, entry.name, str(shape), refusal))
        print(family, arch, dict(tally))
        assert wrong == []
        assert arch != "gfx942" or 0.2 < tally["yes"] / len(asked) < 0.8

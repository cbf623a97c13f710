"""Our support check and type strings against CK's own `IsSupportedArgument` and `GetTypeString`,
run on the host."""

import math
import random
from collections import Counter

import pytest

from ck_gen import CkGenError, ConvShape, GemmShape
from ck_gen.ck.gpus import GPUS
from ck_gen.ck.tree import find_tree
from ck_gen.emit import cpp
from ck_gen.families import FAMILY_NAMES
from ck_gen.spelling import spell_instance
from tools.support.toolchain import host_program, run

pytestmark = pytest.mark.toolchain

INSTANCES, PROBLEMS = 8, 150
GEMM_SIZES = ("M", "N", "K", "batch", "split_k")
ASK_CONV = """
    std::array<int, Axes + 3> t[6]; std::array<int, Axes> s[3];
    for(auto& list : t) for(int& x : list) std::cin >> x;
    for(auto& list : s) for(int& x : list) std::cin >> x;
    auto argument = Op::MakeArgument({}, {}, {}, {}, t[0], t[1], t[2], t[3], {}, {},
                                     t[4], t[5], s[0], s[1], s[2], s[2], {}, {}, {});
    argument.p_workspace_ = &argument;
"""


def ask(kernel):
    if kernel.problem is ConvShape:
        return ASK_CONV
    arguments = [name if name in GEMM_SIZES else "{}" for name in kernel.arguments.split(", ")]
    return f"""
        int {", ".join(GEMM_SIZES)}; std::cin >> {" >> ".join(GEMM_SIZES)};
        auto argument = Op::MakeArgument({", ".join(arguments)});
    """


def program(entries):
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
            "auto* unbuilt = (Op*)calloc(1, sizeof(Op));  // building it would compile its kernels",
            'if(getenv("NAMES")) return puts(unbuilt->Op::GetTypeString().c_str());',
            ask(entries[0].typed),
            "return Op::IsSupportedArgument(argument); }",
            "int main() { for(int which, yes; std::cin >> which; std::cout << yes) switch(which) {",
            *cases,
            "}}",
        ]
    )


def varied(entries, rng):
    """A sample with every pipeline, layout, type, padding and specialization, where it can."""
    fields = ("pipeline", "padding", "a_layout", "b_layout", "a_dtype", "b_dtype", "specialization")
    fields += ("prefetch_stages", "merged_groups", "a_vector_dim")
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
    batch = rng.randint(1, 4) if kernel.takes_batch else 1
    split_k = rng.choice([1, 1, 1, 2, 3, 16]) if kernel.takes_split_k else 1
    shape = GemmShape(m, n, k, batch, split_k)
    return shape, list(shape.columns().values())


def strides(layout, names, lengths):
    length = dict(zip(names, lengths, strict=True))
    return [math.prod(length[inner] for inner in layout.partition(name)[2]) for name in names]


def conv_problem(kernel, rng):
    axes, width = kernel.spatial_dims, rng.choice([1, 1, 3])
    is_depthwise = rng.random() < (0.8 if kernel.is_depthwise() else 0.1)
    is_huge = rng.random() < 0.2
    sides = [4, 7, 8, 16, 16]
    if is_huge:  # around 2 GB in each image
        sides = [round((pixels * 1e6) ** (1 / axes)) for pixels in (1, 3, 7, 30)]
    try:
        shape = ConvShape(
            groups=rng.choice([32, 64, 96, 12] if is_depthwise else [1, 1, 2, 3]),
            n=rng.choice([1, 2] if is_huge else [1, 2, 8, 32, 36, 256]),
            c=1 if is_depthwise else size(rng, 16),
            k=size(rng, 16),
            image=[rng.choice(sides) for _ in range(axes)],
            filter=width,
            stride=rng.choice([1, 1, 1, 2]),
            pad=rng.choice([0, width // 2, width // 2, width // 2, 1]),
        )
    except CkGenError:  # beyond 32 bits
        return conv_problem(kernel, rng)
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


def drops_the_end_of_k(kernel, shape):
    """CK accepts such a problem, but tests/run shows that it computes it wrongly."""
    is_unpadded = kernel.family == "classic_gemm" and "K" not in kernel.padded()
    return is_unpadded and shape.k % kernel.k_per_block


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_we_say_what_ck_says(libraries, pinned, tmp_path, family):
    rng = random.Random(6)
    home = "gfx1201" if "wmma" in family else "gfx942"
    entries = list(varied(libraries(home).select(family=family).runnable().entries, rng))
    (tmp_path / "ck").mkdir()
    (tmp_path / "ck/config.h").write_text(cpp.config_header(find_tree(pinned), [GPUS[home]]))
    folders = [tmp_path, *find_tree(pinned).include_dirs]
    binary = host_program(program(entries), tmp_path / "ask", folders)
    numbers = " ".join(map(str, range(len(entries))))
    printed = run(binary, input=numbers, env={"GPU": home, "NAMES": ""}).split("\n1")[:-1]
    assert printed == [str(entry.type_string(GPUS[home])) for entry in entries]

    problem = conv_problem if entries[0].typed.problem is ConvShape else gemm_problem
    asked = [
        (number, entry, *problem(entry.typed, rng))
        for number, entry in enumerate(entries)
        for _ in range(PROBLEMS)
    ]
    questions = "\n".join(" ".join(map(str, [number, *row])) for number, _, _, row in asked)
    for arch in ("gfx942", "gfx90a", "gfx950", "gfx1100", "gfx1201"):
        answers = run(binary, input=questions, env={"GPU": arch})
        supports = {entry.id: entry.typed.requirements(GPUS[arch]) for entry in entries}
        tally, wrong = Counter(), []
        for (_, entry, shape, _), answer in zip(asked, answers, strict=True):
            refusal = supports[entry.id].why_not(shape)
            tally[refusal.rule if refusal else "yes"] += 1
            # CK says yes for an instance that is broken on another GPU than its own.
            is_excused = arch != home and supports[entry.id].fault
            is_excused = is_excused or (refusal and drops_the_end_of_k(entry.typed, shape))
            if (answer == "1") != (refusal is None) and not is_excused:
                wrong.append((arch, entry.name, str(shape), refusal))
        print(family, arch, dict(tally))
        assert wrong[:5] == []
        assert arch != home or 0.1 < tally["yes"] / len(asked) < 0.9

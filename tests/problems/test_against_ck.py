"""Our support check and type strings against the compiled `IsSupportedArgument` and
`GetTypeString` of the sources that we emit, run on the host."""

import random
import re
from collections import Counter

import attrs
import pytest

from ck_gen.ck.gpus import GPUS
from ck_gen.ck.tree import find_tree
from ck_gen.emit import cpp
from ck_gen.emit.patches.races import race_of
from ck_gen.emit.safeguards import Safeguards
from ck_gen.families import FAMILY_NAMES
from tests.support.questions import conv_question, gemm_question, grouped_question, moe_question
from tools.support.toolchain import host_program, run

pytestmark = pytest.mark.toolchain

INSTANCES, PROBLEMS = 8, 400
ARCHES = ("gfx942", "gfx90a", "gfx950", "gfx1100", "gfx1201")
# Each shares most of its check with a family that CI asks.
LIKE_OTHERS = (
    *("gemm_preshuffled", "gemm_block_scale", "wmma_gemm", "gemm_multi_d"),
    *("classic_conv_fwd", "v3_conv_bwd_weight", "classic_conv_bwd_weight"),
    *("gemm_mx", "grouped_gemm", "moe_gemm_block_scale"),
)
READ_GEMM = """
    int M, N, K, batch, split_k, stride_a, stride_b, stride_c, batch_stride_c, ldd;
    std::cin >> M >> N >> K >> batch >> split_k >> stride_a >> stride_b >> stride_c;
    std::cin >> batch_stride_c >> ldd;
    std::array<int, Ds> stride_ds;
    stride_ds.fill(ldd);
"""
READ_CONV = """
    std::array<Index, Axes + 3> a_lengths, a_strides, b_lengths, b_strides, c_lengths, c_strides, d;
    std::array<Index, Axes> strides, dilations, pads;
    for(auto* list : {&a_lengths, &a_strides, &b_lengths, &b_strides, &c_lengths, &c_strides, &d})
        for(Index& x : *list) std::cin >> x;
    for(auto* list : {&strides, &dilations, &pads})
        for(Index& x : *list) std::cin >> x;
    int split_k;
    std::cin >> split_k;
    std::array<std::array<Index, Axes + 3>, Ds> ds_lengths, ds_strides;
    ds_lengths.fill(c_lengths);
    ds_strides.fill(d);
"""
READ_GROUPS = """
    std::vector<ck::tensor_operation::device::GemmDesc> longest(2);
    for(auto& it : longest)
    {
        std::cin >> it.M_ >> it.N_ >> it.K_ >> it.stride_A_ >> it.stride_B_ >> it.stride_C_;
        it.stride_Ds_.resize(Ds);
    }
    std::vector<const void*> no_inputs;
    std::vector<std::array<const void*, Ds>> no_ds;
    std::vector<void*> no_outputs;
"""
READ_MOE = """
    int tokens, topk, N, K, lda, ldc, M = 256, split_k = 1;
    std::cin >> tokens >> topk >> N >> K >> lda >> ldc;
"""
BY_OP = {
    "gemm": (READ_GEMM, gemm_question),
    "grouped_gemm": (READ_GROUPS, grouped_question),
    "moe": (READ_MOE, moe_question),
}
MAIN = """
using namespace ck_gen::detail;
template <class Op, int Axes, int Ds> void ask(ck::tensor_operation::device::BaseOperator& any) {
    auto& op = dynamic_cast<Op&>(any);
    if(getenv("NAMES")) return (void)printf("%%s\\n@", op.GetTypeString().c_str());
    %(read)s
    auto argument = ck_gen::launcher::as_pointer(op.%(maker)s(%(arguments)s));
    argument->p_workspace_ = &argument;
    printf("%%d", op.IsSupportedArgument(argument.get()));
    printf("%%d ", op.Op::IsSupportedArgument(argument.get()));
}
int main() { for(int which; std::cin >> which;) switch(which) { %(cases)s } }
"""


def program(entries, safeguards):
    source = cpp.instance_source(entries, safeguards=safeguards)
    cases = []
    for number, entry in enumerate(entries):
        # With an invoker, the compiler would build the kernels too.
        factory = f"std::unique_ptr<ck::tensor_operation::device::BaseOperator> make_{entry.id}"
        no_invoker = (
            "} template <> std::unique_ptr<ck::tensor_operation::device::BaseInvoker> "
            f"ck_gen::detail::{entry.name}::MakeInvokerPointer() {{ return {{}}; }} "
        )
        source = source.replace(factory, f"{no_invoker} namespace ck_gen::detail {{ {factory}")
        sizes = f"{entry.values.get('NDimSpatial', 0)}, {len(entry.typed.limits().ds)}"
        cases.append(f"case {number}: ask<{entry.name}, {sizes}>(*make_{entry.id}()); break;")
    kernel = entries[0].typed
    index = "long" if kernel.op == "conv_fwd" else "int"
    read, _ = BY_OP.get(kernel.op, (READ_CONV.replace("Index", index), None))
    known = set(re.findall(r"\w+", read)) - {"d"}
    with_gaps = kernel.launch().arguments.replace("K, K, K, stride_ds, N", "K, lda, K, {}, ldc")
    names = with_gaps.split(", ")
    arguments = [name if name in known else "{}" for name in names]
    return source + MAIN % {
        "read": read,
        "maker": kernel.launch().maker,
        "arguments": ", ".join(arguments),
        "cases": " ".join(cases),
    }


def varied(entries, rng):
    """A sample with every pipeline, layout, type, padding and specialization, where it can."""
    fields = ("pipeline", "padding", "a_layout", "b_layout", "a_dtype", "b_dtype", "specialization")
    fields += ("prefetch_stages", "merged_groups", "a_vector_dim", "d_layouts", "permute_b")
    fields += ("preshuffle_b", "is_stage1")
    pool, seen = rng.sample(entries, len(entries)), set()
    for _ in range(INSTANCES):
        traits = {e.id: {(f, getattr(e.typed, f, None)) for f in fields} for e in pool}
        pool.remove(best := max(pool, key=lambda e: len(traits[e.id] - seen)))
        seen |= traits[best.id]
        yield best


@pytest.mark.parametrize(
    "family",
    [pytest.param(name, marks=[pytest.mark.wide] * (name in LIKE_OTHERS)) for name in FAMILY_NAMES],
)
def test_we_say_what_the_compiled_instance_says(of_family, pinned, tmp_path, family):
    rng, tree = random.Random(6), find_tree(pinned)
    catalog = of_family(family).runnable()
    # One source has one mended pipeline.
    usable = [each for each in catalog if not (race_of(each) and "stage1" in race_of(each).label)]
    home, entries = catalog.gpu.name, list(varied(usable, rng))
    entries.sort(key=lambda entry: not race_of(entry))  # the first decides on a mended pipeline
    safeguards = Safeguards(tree, [GPUS[arch] for arch in ARCHES], "ck_gen")
    headers = {"ck/config.h": cpp.config_header(tree, [GPUS[home]])} | safeguards.headers(entries)
    headers |= cpp.provided_headers()
    for name, text in headers.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    folders = [tmp_path, *tree.include_dirs]
    binary = host_program(program(entries, safeguards), tmp_path / "ask", folders)
    # Only an instance that the launcher can't hand its arguments to has the second message.
    assert b"its IsSupportedArgument declines" in binary.read_bytes()
    assert b"MakeArgumentPointer takes other arguments" not in binary.read_bytes()
    numbers = " ".join(map(str, range(len(entries))))
    printed = run(binary, input=numbers, env={"GPU": home, "NAMES": ""}).split("\n@")[:-1]
    assert printed == [str(entry.type_string(GPUS[home])) for entry in entries]

    _, question = BY_OP.get(entries[0].typed.op, (None, conv_question))
    asked = [
        (number, entry, question(entry.typed, GPUS[home], rng))
        for number, entry in enumerate(entries)
        for _ in range(PROBLEMS)
    ]
    lines = "\n".join(" ".join(map(str, [number, *q.numbers])) for number, _, q in asked)
    for arch in ARCHES:
        answers = run(binary, input=lines, env={"GPU": arch}).split()
        # That the vectors divide the strides is for the launcher to check, like the addresses.
        needs = {entry.id: entry.typed.requirements(GPUS[arch]) for entry in entries}
        needs = {id_: attrs.evolve(each, of_strides=()) for id_, each in needs.items()}
        tally, wrong = Counter(), []
        for (_, entry, each), (guarded, cks_own) in zip(asked, answers, strict=True):
            refusal = each.why_not(needs[entry.id])
            tally[refusal.rule if refusal else "yes"] += 1
            tally["only the guard declines"] += guarded < cks_own
            if (guarded == "1") != (refusal is None):
                wrong.append((arch, entry.name, each.numbers, refusal))
        print(family, arch, dict(tally))
        assert wrong[:5] == []
        if arch == home:
            assert 0.05 < tally["yes"] / len(asked) < 0.9
            assert tally["size"] > 50 and (tally["stride"] or tally["groups"])
            assert tally["only the guard declines"] > 50 or family == "grouped_gemm"

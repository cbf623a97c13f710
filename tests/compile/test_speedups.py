"""What is left out to save time must leave the other kernels as they are."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import ck_gen
from ck_gen import GemmShape
from ck_gen.ck.flags import base_flags
from ck_gen.ck.tree import find_tree
from ck_gen.emit.patches.speedups import QUICK_CURVES, QUICK_SEQUENCES, QUICK_SUBSETS, QUICK_ZEROS
from ck_gen.emit.render import render
from tools.support.plain import compile_plainly, machine_code
from tools.support.toolchain import HIPCC, run

pytestmark = pytest.mark.toolchain


@pytest.mark.wide
def test_a_group_has_the_machine_code_of_its_instances_alone(real, tmp_path):
    catalog = real.select(ids=["0d39f3e0e9fd", "556bd1db0dd2"])
    with ThreadPoolExecutor(2) as threads:
        alone = list(threads.map(lambda e: compile_plainly(catalog, e, tmp_path / e.id), catalog))
    ck_gen.compile_instances(catalog, tmp_path / "library", compiler=HIPCC, jobs=1)
    run("ar", "x", "library/libck_gen_instances.a", cwd=tmp_path)
    grouped = [file for file in tmp_path.glob("*.o") if b"kernel_gemm" in file.read_bytes()]

    expected = machine_code(alone, tmp_path)
    assert len(expected) == 8
    assert expected.items() <= machine_code(grouped, tmp_path).items()


@pytest.fixture
def holds(real, pinned, tmp_path):
    """Compiles a source with assertions about CK's templates."""

    def check(source):
        (tmp_path / "ck").mkdir()
        (tmp_path / "ck/config.h").touch()
        (tmp_path / "same.cpp").write_text(source)
        includes = "-I.", f"-I{pinned}/include"
        run(HIPCC, *base_flags(real.gpu), *includes, "-fsyntax-only", "same.cpp", cwd=tmp_path)

    return check


def test_the_quick_sequences_give_the_types_of_cks_own(pinned, holds):
    """CK's own forms stay in reach, under the other constness or through its plain sort."""
    assert QUICK_SEQUENCES.applies_in(find_tree(pinned))
    rng, checks = random.Random(0), []
    for size in [*range(1, 13)] * 3:
        order = rng.sample(range(size), size)
        anything = rng.choices(range(-1, size + 1), k=size)
        ordered, other = (f"Sequence<{', '.join(map(str, each))}>" for each in (order, anything))
        checks += [
            f"sorts<{other}>",
            f"judges<{other}>",
            f"judges<{ordered}>",
            f"inverts<{ordered}>",
        ]
    holds(f"""
        #include "ck/ck.hpp"
        #include "{QUICK_SEQUENCES.header}"
        {render(QUICK_SEQUENCES.template)}
        using namespace ck;
        using Less = math::less<index_t>;
        using Equal = math::equal<index_t>;
        template <class S> using Unique = typename sequence_unique_sort<S, Less, Equal>::type;
        template <class S> using Inverse = typename sequence_map_inverse<S>::type;
        template <class S> constexpr bool sorts = __is_same(Unique<S>, Unique<const S>);
        template <class S> constexpr bool inverts = __is_same(Inverse<S>, Inverse<const S>);
        template <class S> constexpr bool judges = is_valid_sequence_map<const S>::value ==
            __is_same(typename sequence_sort<S, Less>::type, make_index_sequence<S::Size()>);
        {"".join(f"static_assert({check});" for check in checks)}
    """)


def test_the_quick_curves_have_the_points_of_cks_own(pinned, holds):
    helpers = QUICK_ZEROS, QUICK_SUBSETS, QUICK_CURVES
    assert all(helper.applies_in(find_tree(pinned)) for helper in helpers)
    rng, checks = random.Random(0), []
    for axes, is_snake in itertools.product([1, 2, 3, 4], ["true", "false"]):
        scalars = rng.choices([1, 2, 4], k=axes)
        lengths = [each * rng.choice([2, 3] if axes < 4 else [1, 2, 3]) for each in scalars]
        lists = lengths, rng.sample(range(axes), axes), scalars
        arguments = ", ".join(f"Sequence<{', '.join(map(str, each))}>" for each in lists)
        checks.append(f"static_assert(agree<{arguments}, {is_snake}>());")
    holds(f"""
        #include "ck/ck.hpp"
        #include "ck/utility/common_header.hpp"
        {"".join(render(helper.template) for helper in helpers)}
        using namespace ck;
        template <class A, class B> constexpr bool equal(A a, B b)
        {{
            bool all = __is_same(A, B);
            static_for<0, A::Size(), 1>{{}}([&](auto i) {{ all = all && a[i] == b[i]; }});
            return all;
        }}
        template <class Lengths, class Order, class Scalars, bool IsSnake> constexpr bool agree()
        {{
            using Ours = SpaceFillingCurve<Lengths, Order, Scalars, IsSnake>;
            using Cks = SpaceFillingCurve<Lengths, const Order, Scalars, IsSnake>;
            bool all = Ours::axes > 0;
            static_for<1, Cks::GetNumOfAccess(), 1>{{}}([&](auto i) {{
                constexpr Number<i - 1> before;
                all = all && equal(Ours::GetIndex(i), Cks::GetIndex(i))
                    && equal(Ours::GetIndexTupleOfNumber(i), Cks::GetIndexTupleOfNumber(i))
                    && equal(Ours::GetForwardStep(before), Cks::GetForwardStep(before))
                    && equal(Ours::GetBackwardStep(i), Cks::GetBackwardStep(i));
            }});
            return all;
        }}
        {"".join(checks)}
    """)


def test_a_lean_instance_is_right_on_its_problems_and_refuses_the_rest(real, tmp_path):
    """The tuned one's pipeline has a kernel for each of several ends of the loop."""
    tuned, fallback = "c3572f16bd5d", "0d39f3e0e9fd"
    rows = f"gfx942,16,16,1152,2,{tuned}\ngfx942,*,*,*,,{fallback}\n"
    (tmp_path / "t.csv").write_text(f"arch,M,N,K,split_k,id\n{rows}")
    listed, other_end, unsplit = (
        GemmShape(16, 16, k, split_k=parts) for k, parts in ((1152, 2), (1280, 2), (640, 1))
    )
    report = ck_gen.verify(
        real.select(ids=[tuned, fallback]),
        [listed, other_end, unsplit],
        compiler=HIPCC,
        tuned=tmp_path / "t.csv",
        lean=True,
    )
    assert {result.id: (result.status, result.right) for result in report.results} == {
        tuned: ("right", ("M=16,N=16,K=1152,B=1,split_k=2",)),
        fallback: ("right", ("M=16,N=16,K=640,B=1,split_k=1",)),
    }

"""Python's lookup and the C++ dispatch choose alike, from the same tuned table."""

import random

import attrs
import pytest

import ck_gen
from ck_gen import GemmShape, GroupedGemmShape, MoeShape
from ck_gen.problems.kinds import kind_of
from ck_gen.report.shape_tables import tuned_text
from ck_gen.tuning.table_rows import cells_of
from tools.support.paths import MINI, folders_of_families
from tools.support.toolchain import run

PROGRAM = """
#include <iostream>
#include <string>
#include "out/include/ck_gen/dispatch.hpp"
int main() {
    for(std::string op, dtype, layout; std::cin >> op >> dtype >> layout;) {
        int units;
        std::cin >> units;
        if(op == "gemm") {
            int m, n, k, batch;
            std::cin >> m >> n >> k >> batch;
            if(const auto choice = ck_gen::dispatch(dtype, layout, m, n, k, batch, units))
                std::cout << choice->id << ' ' << choice->split_k;
        } else if(op == "grouped_gemm") {
            int m, n, k, groups;
            char ragged;
            std::cin >> m >> n >> k >> groups >> ragged;
            if(auto it = ck_gen::dispatch_grouped_gemm(dtype, layout, m, n, k, groups, ragged))
                std::cout << it->id << " 1";
        } else if(op == "moe") {
            int tokens, model_dim, inter_dim, experts, topk;
            std::cin >> tokens >> model_dim >> inter_dim >> experts >> topk;
            if(auto it = ck_gen::dispatch_moe(dtype, tokens, model_dim, inter_dim, experts, topk))
                std::cout << it->id << " 1";
        } else {
            ck_gen::Convolution c{};
            std::cin >> c.groups >> c.n >> c.c >> c.k;
            for(auto* sides : {&c.image, &c.filter, &c.stride, &c.pad, &c.dilation})
                for(int& side : *sides) std::cin >> side;
            const auto of_gradient = op == "conv_bwd_data" ? ck_gen::dispatch_bwd_data
                                                           : ck_gen::dispatch_bwd_weight;
            if(op != "conv_fwd") {
                if(const auto choices = of_gradient(dtype, layout, c, units); !choices.empty())
                    std::cout << choices.front().id << ' ' << choices.front().split_k;
            } else if(const auto ids = ck_gen::dispatch(dtype, layout, c, units); !ids.empty())
                std::cout << ids.front() << " 1";
        }
        std::cout << '\\n';
    }
}
"""


def arguments_of(shape):
    if shape.op == "grouped_gemm":
        return shape.m, shape.n, shape.k, shape.groups, shape.ragged.lower()
    first, *others = shape.layer
    if shape.op in ("gemm", "moe"):
        return shape.dynamic_size, first, *others
    return first, shape.n, *others


def both_answers(table, questions, folder):
    """Each question is a shape with a type and a layout, and a card's compute units."""
    ck_gen.generate(table.catalog, folder / "out", tuned=table)
    (folder / "main.cpp").write_text(PROGRAM)
    run("c++", "-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "main.cpp", cwd=folder)
    lines = []
    for shape, units in questions:
        words = shape.op, shape.dtype, shape.layout, units, *arguments_of(shape)
        lines.append(" ".join(map(str, words)))
    choices = [table.lookup(shape, compute_units=units) for shape, units in questions]
    in_python = [f"{choice.id} {choice.split_k}" if choice else "" for choice in choices]
    return in_python, run(folder / "a.out", input="\n".join(lines)).split("\n")[:-1]


def random_shape(rng, entry):
    def size():
        return rng.choice([1, 3, 8, 24, 64, 256, 256, 1024, 1024, 4096])

    if entry.signature.op == "gemm":
        return GemmShape(size(), size(), 2 * size(), rng.choice([1, 1, 8]))
    axes, window = entry.typed.spatial_dims, rng.choice([1, 1, 3])
    return kind_of(entry.signature.op).shape(
        groups=rng.choice([1, 1, 32]),
        n=rng.choice([1, 2, 8, 64]),
        c=min(size(), 512),
        k=min(size(), 512),
        image=[rng.choice([7, 8, 32]) for _ in range(axes)],
        filter=window,
        stride=rng.choice([1, 1, 2]),
        pad=rng.choice([0, window // 2]),
        dilation=rng.choice([1, 1, 2]),
    )


def with_other_batch(rng, shape):
    if shape.op == "gemm":
        return attrs.evolve(shape, m=rng.choice([1, 2, 16, 40, 100, 640, 3000, 2**20]))
    return attrs.evolve(shape, n=rng.choice([1, 3, 5, 36, 256, 8192]))


@pytest.mark.parametrize(("arch", "seed"), [("gfx942", 1), ("gfx1201", 2)])
def test_seeded_tables_with_epilogues_batches_and_convolutions(pinned, tmp_path, arch, seed):
    rng, folders = (
        random.Random(seed),
        (*folders_of_families(arch), "grouped_conv2d_fwd_bias_clamp"),
    )
    catalog = ck_gen.load(ck=pinned, arch=arch, folders=folders).runnable()
    by_signature = {}
    for entry in catalog.keep(lambda entry: entry.signature):
        by_signature.setdefault(entry.signature, []).append(entry)

    rows, questions = {}, []
    for signature, entries in by_signature.items():
        dtype, layout = signature.dtype_on(catalog.gpu), signature.layout
        for entry in rng.sample(entries, min(len(entries), 2)):
            rows[entry.id] = cells_of(catalog, entry)
        for _ in range(6):
            layer = random_shape(rng, rng.choice(entries))
            for entry in rng.choices(entries, k=12):
                shape, units = with_other_batch(rng, layer), rng.choice([0, 80, 304])
                split_k = 1 if shape.op == "conv_fwd" else rng.choice([1, 2, 4])
                if not entry.typed.requirements(catalog.gpu).why_not(shape, split_k):
                    cells = cells_of(catalog, entry, shape, split_k) | {"cu_num": units or ""}
                    rows[shape, signature, units] = cells
            for near in (layer, layer, layer, layer, random_shape(rng, rng.choice(entries))):
                asked = attrs.evolve(with_other_batch(rng, near), dtype=dtype, layout=layout)
                questions.append((asked, rng.choice([0, 80, 228])))
    (tmp_path / "tuned.csv").write_text(tuned_text(list(rows.values())))

    table = ck_gen.load_tuned(tmp_path / "tuned.csv", catalog)
    in_python, in_cpp = both_answers(table, questions, tmp_path)
    assert in_python == in_cpp
    served = [shape for (shape, _), answer in zip(questions, in_cpp, strict=True) if answer]
    assert 0.2 < len(served) / len(questions) < 0.9
    assert len({shape.op for shape in served}) == (4 if arch == "gfx942" else 2)
    assert {(shape.op, "+" in shape.dtype) for shape in served} >= {
        (op, has_epilogue) for op in ("gemm", "conv_fwd") for has_epilogue in (False, True)
    }
    assert arch != "gfx942" or any(getattr(shape, "batch", 1) > 1 for shape in served)


def test_experts_and_groups(pinned, tmp_path):
    rng = random.Random(3)

    def size():
        return rng.choice([1, 50, 64, 192, 512, 2048, 2**16])

    def some(count):
        experts = (MoeShape(size(), size(), size(), 64, 4, dtype="bf16") for _ in range(count))
        groups = (
            GroupedGemmShape(size(), size(), size(), 8, axis, dtype="bf16", layout=layout)
            for axis, layout in rng.choices([("M", "rcr"), ("K", "crr"), ("N", "rcr")], k=count)
        )
        return [*experts, *groups]

    listed = some(5)
    catalog = ck_gen.load(ck=pinned, shapes=listed)
    (file := tmp_path / "tuned.csv").write_text(
        ck_gen.tuned_csv(catalog, ck_gen.rank(catalog, listed))
    )
    others = [attrs.evolve(shape, tokens=size()) for shape in listed[:5]]
    questions = [(stage, 0) for shape in (*listed, *others, *some(100)) for stage in shape.stages()]
    in_python, in_cpp = both_answers(ck_gen.load_tuned(file), questions, tmp_path)
    assert in_python == in_cpp and 0 < in_cpp.count("") < 0.7 * len(in_cpp)


def test_neither_answers_with_another_epilogue_or_interface(mini, gemm, tmp_path):
    (batched,) = mini.select(family="batched_gemm")
    catalog = ck_gen.load(gemm.vary(c_op="Relu"), batched.typed, ck=MINI)
    (relu,) = catalog.select("c_op=Relu")
    (file := tmp_path / "tuned.csv").write_text(
        f"arch,M,N,K,id\ngfx942,256,256,1024,{relu.id}\ngfx942,*,*,*,{batched.id}\n"
    )
    assert str(batched.signature) == "gemm bf16 rcr"
    asked = [("f16+Relu", 1), ("f16", 1), ("bf16", 1), ("bf16", 4)]
    questions = [(GemmShape(256, 256, 1024, b, dtype=t, layout="rcr"), 0) for t, b in asked]
    expected = [f"{relu.id} 1", "", "", f"{batched.id} 1"]
    table = ck_gen.load_tuned(file, catalog)
    assert both_answers(table, questions, tmp_path) == (expected, expected)

import csv
import itertools
import json

import numpy as np
import pytest

import ck_gen
from ck_gen import CkGenError, GemmShape, MoeShape
from ck_gen.tuning.cheapest import Items, Search

LAYERS = "M,N,K,dtype,layout\n1..8192,1280,8192,bf16,rcr\n1..8192,8192,1024,bf16,rcr\n"


def total_us(catalog, shapes):
    return ck_gen.forecast(catalog, ck_gen.rank(catalog, shapes, 1)).total_us


def cheapest(costs, count, required=(), columns=None):
    columns = map(Items, columns or ([item] for item in range(len(costs[0]))))
    return Search(np.array(costs, dtype=float), list(columns), Items(required)).cheapest(count)


def test_a_swap_undoes_the_first_greedy_choice():
    costs = [[4, 1, 9], [4, 9, 1]]
    assert [cheapest(costs, count) for count in (1, 2, 3)] == [{0}, {1, 2}, {1, 2}]


def test_a_column_of_two_items_needs_room_for_both():
    columns = [[0], [1, 2], [3]]
    assert [cheapest([[9, 1, 8]], n, [0], columns) for n in (2, 3)] == [{0, 3}, {0, 1, 2}]


def test_every_row_is_served_before_any_is_made_cheaper():
    assert cheapest([[1, 1e9], [np.inf, 1]], 1) == {1}


def test_no_other_set_of_its_size_is_quicker(real):
    pool = real.select("dtype=bf16", "layout=rcr", "padding=KPadding", "scheduler=Intrawave")
    pool = pool.select("pipeline=v1,v3", family="universal_gemm")
    shapes = [GemmShape(4**power, 4096, 4096, calls=4 ** (6 - power)) for power in range(7)]
    (fallback,) = ck_gen.within_budget(pool, shapes, 1).catalog
    pairs = itertools.combinations((entry.id for entry in pool), 2)
    times = [total_us(pool.select(ids=[fallback.id, *pair]), shapes) for pair in pairs]
    budget = ck_gen.within_budget(pool, shapes, 3)
    assert len(times) > 30 and budget.unlimited_instances > 3 == len(budget.catalog)
    assert budget.total_us == pytest.approx(min(times))
    assert budget.loss == pytest.approx(min(times) / total_us(pool, shapes) - 1)


@pytest.mark.parametrize("count", [1, 5])
def test_the_limit_counts_fallbacks_and_f32_parts(cli, pinned, tmp_path, count):
    (tmp_path / "s.csv").write_text(LAYERS)
    options = "--shapes", tmp_path / "s.csv", f"--max-instances={count}"
    result = cli("select", *options, "--format=tuned", ck=pinned)
    rows = list(csv.DictReader(result.stdout.splitlines()))
    ids = {row.get(column) for row in rows for column in ("id", "f32_id")} - {"", None}
    assert len(ids) == count and len(rows) == 29 and rows[-1]["M"] == "*"
    assert any(row.get("f32_id") for row in rows) == (count > 1)
    assert "longer than with every" in result.stderr
    listed = json.loads(cli("list", *options, "--format=json", ck=pinned).stdout)
    assert {each["id"] for each in listed["instances"]} == ids


def test_a_budget_that_is_too_small_names_the_least(pinned):
    shapes = [MoeShape(tokens, 512, 512, 8, 2, dtype="bf16") for tokens in (1, 4096)]
    catalog = ck_gen.load(ck=pinned, shapes=shapes)
    with pytest.raises(CkGenError, match="the fewest instances found for these shapes are 2"):
        ck_gen.within_budget(catalog, shapes, 1)
    ranking = ck_gen.rank(ck_gen.within_budget(catalog, shapes, 2).catalog, shapes)
    assert [len(ranked.candidates) for ranked in ranking] == [2, 2]


def test_experts_are_kept_in_pairs_and_more_never_cost_more(pinned):
    shapes = [MoeShape(tokens, 4096, 1024, 8, 2, dtype="bf16") for tokens in (1, 128, 1024, 8192)]
    catalog = ck_gen.load(ck=pinned, shapes=shapes)
    budgets = [ck_gen.within_budget(catalog, shapes, count) for count in (2, 4, 6, 8)]
    losses = [budget.loss for budget in budgets]
    assert losses == sorted(set(losses), reverse=True) and losses[2] < 0.04


def test_what_was_derived_for_one_odd_size_serves_the_others(pinned):
    sizes = (1, 1280, 8192), (33, 1001, 777), (100, 100, 100), (17, 1002, 4100)
    shapes = [GemmShape(*each, dtype="bf16", layout="rcr") for each in sizes]
    budget = ck_gen.within_budget(ck_gen.load(ck=pinned, shapes=shapes), shapes, 2)
    assert len(ck_gen.for_shapes(budget.catalog, shapes)) == 2


def test_a_wheel_keeps_the_limit(cli, pinned, tmp_path):
    (tmp_path / "s.csv").write_text(LAYERS)
    options = "--shapes", tmp_path / "s.csv", "--max-instances=3", "-o", tmp_path / "dist"
    cli("inductor", *options, ck=pinned)
    assert len(ck_gen.load(tmp_path / "dist/ck4inductor.json")) == 3


def test_an_unserved_shape_is_reported_as_without_a_budget(cli, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,dtype,layout\n64,64,64,u8,rcr\n")
    result = cli("select", "--shapes", tmp_path / "s.csv", "--max-instances=2", status=1)
    assert "no instance can run 64x64x64" in result.stderr

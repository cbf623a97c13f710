import csv
import itertools
import json

import numpy as np
import pytest

import ck_gen
from ck_gen import CkGenError, GemmShape, MoeShape
from ck_gen.tuning.cheapest import cheapest_columns

LAYERS = "M,N,K,dtype,layout\n1..8192,1280,8192,bf16,rcr\n1..8192,8192,1024,bf16,rcr\n"


def total_us(catalog, shapes):
    return ck_gen.forecast(catalog, ck_gen.rank(catalog, shapes, 1)).total_us


def test_a_swap_undoes_the_first_greedy_choice():
    costs = np.array([[4, 1, 9], [4, 9, 1]], dtype=float)
    assert cheapest_columns(costs, 1) == [0]
    assert sorted(cheapest_columns(costs, 2)) == sorted(cheapest_columns(costs, 3)) == [1, 2]


def test_every_row_is_served_before_any_is_made_cheaper():
    costs = np.array([[1, 1e9], [np.inf, 1]])
    assert cheapest_columns(costs, 1) == [1]
    assert cheapest_columns(costs, 1, required=[0]) == [0]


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
    assert "longer than with the" in result.stderr
    listed = json.loads(cli("list", *options, "--format=json", ck=pinned).stdout)
    assert {each["id"] for each in listed["instances"]} == ids


def test_a_budget_that_is_too_small_names_the_least(pinned):
    shapes = [MoeShape(tokens, 512, 512, 8, 2, dtype="bf16") for tokens in (1, 4096)]
    catalog = ck_gen.load(ck=pinned, shapes=shapes)
    with pytest.raises(CkGenError, match="1 instance can't serve these shapes; they take 2"):
        ck_gen.within_budget(catalog, shapes, 1)
    ranking = ck_gen.rank(ck_gen.within_budget(catalog, shapes, 2).catalog, shapes)
    assert [len(ranked.candidates) for ranked in ranking] == [2, 2]


def test_an_unserved_shape_is_reported_as_without_a_budget(cli, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,dtype,layout\n64,64,64,u8,rcr\n")
    result = cli("select", "--shapes", tmp_path / "s.csv", "--max-instances=2", status=1)
    assert "no instance can run 64x64x64" in result.stderr

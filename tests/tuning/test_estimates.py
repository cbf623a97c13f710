import csv
import json

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ck_gen
from ck_gen import ConvShape, GemmShape
from ck_gen.ck.gpus import find_gpu
from tools.check_estimates import errors, model, plain_roofline, possible
from tools.support.measured import configs
from tools.support.timed import timed_gemms

SIDES = st.builds(int.__mul__, st.integers(1, 512), st.just(64))


def first_estimate(catalog, shape, **options):
    (ranked,) = ck_gen.rank(catalog, [shape], 1, **options)
    return ranked.estimates[ranked.candidates[0].id]


@pytest.mark.parametrize(
    ("card", "dtype", "tflops"),
    [
        ("MI100", "bf16", 92.3),
        ("MI210", "f16", 181),
        ("MI300X", "bf16", 1307),
        ("MI300X", "f8_fnuz", 2615),
        ("MI300X", "f32", 163.4),
        ("MI355X", "f4", 10066),
        ("RX7900XTX", "f16", 123),
        ("RX9070XT", "f8_ocp", 389),
    ],
)
def test_peaks_are_those_of_the_data_sheets(card, dtype, tflops):
    assert find_gpu(card).peak_tflops(dtype) == pytest.approx(tflops, rel=0.005)


def test_the_error_on_layers_that_the_model_was_not_fitted_on(pinned):
    """On the tables that come with the pinned tree. `make estimates` has many more."""
    rows = possible(timed_gemms(configs(pinned)))
    held_out = [row for row in rows if row.is_held_out]
    (median, _), (plain, _) = errors(held_out, model), errors(held_out, plain_roofline(rows))
    assert len(held_out) > 500 and median < 0.15 < plain


@pytest.mark.parametrize(
    ("sizes", "bound"),
    [
        ((8192, 8192, 8192), "arithmetic"),
        ((1, 65536, 8192), "memory"),
        ((64, 64, 65536), "too few blocks"),
    ],
)
def test_what_bounds_a_gemm(real, sizes, bound):
    assert first_estimate(real, GemmShape(*sizes, dtype="bf16", layout="rcr")).bound == bound


def test_a_tile_that_is_mostly_empty_is_bound_by_padding(real):
    large = real.select("tile=256x256x32", "dtype=bf16", "layout=rcr")
    assert first_estimate(large, GemmShape(64, 262144, 8192)).bound == "padding"


def test_a_convolution_reads_its_image_once_and_channels_first_cost_more(real):
    layer = ConvShape(n=8, c=64, k=32, image=(56, 56), filter=3, pad=1, dtype="f16")
    last = first_estimate(real, attrs.evolve(layer, layout="NHWC"))
    first = first_estimate(real, attrs.evolve(layer, layout="NCHW"))
    assert last.bytes == 2 * (8 * 56 * 56 * (64 + 32) + 64 * 32 * 9)
    assert last.flops == 2 * 8 * 56 * 56 * 64 * 32 * 9
    assert first.us > last.us


@given(st.builds(GemmShape, st.integers(1, 32768), SIDES, SIDES), st.sampled_from([80, 304]))
def test_the_first_choice_has_the_least_estimate_and_none_beats_the_peak(mini, shape, units):
    shape = attrs.evolve(shape, dtype="f16", layout="rcr")
    (ranked,) = ck_gen.rank(mini, [shape], len(mini), compute_units=units)
    times = [each.us for each in ranked.estimates.values()]
    assert times[0] == min(times)
    assert all(0 < each.share_of_peak < 1 for each in ranked.estimates.values())


def test_a_smaller_card_takes_longer(mini):
    shape = GemmShape(8192, 8192, 8192, dtype="f16", layout="rcr")
    large, small = (first_estimate(mini, shape, compute_units=units).us for units in (304, 80))
    assert 3 < small / large < 4.5


@pytest.fixture
def select(cli, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,B,dtype,layout,calls\n512,512,512,1,f16,rcr,10\n")
    return lambda *options: cli("select", "--shapes", tmp_path / "s.csv", *options)


@pytest.mark.parametrize(
    ("options", "card", "caveat"),
    [
        ((), "MI300X", "no times are public: universal_gemm"),
        (("--compute-units=80",), "MI308X", "no times are public: universal_gemm"),
        (("--arch=MI325X",), "MI325X", "No times are public for the MI325X"),
        (("--compute-units=38",), "gfx942 with 38 compute units", "assume 2,100 MHz and 662 GB/s"),
    ],
)
def test_what_no_time_has_checked_is_said(select, options, card, caveat):
    result = json.loads(select("--format=json", *options).stdout)
    first = result["shapes"][0]["candidates"][0]
    assert result["card"] == card and caveat in result["caveats"][0]
    assert first["estimate_is_checked"] is False
    assert result["estimated_total_us"] == pytest.approx(10 * first["estimated_us"], rel=0.01)
    assert caveat in select(*options).stderr


def test_a_timed_family_has_no_caveat(real):
    shapes = [GemmShape(512, 512, 512, 8, dtype="bf16", layout="rcr")]
    assert ck_gen.forecast(real, ck_gen.rank(real, shapes)).caveats == ()


def test_no_estimate_enters_a_tuned_table(select):
    header = select("--format=tuned").stdout.splitlines()[0].split(",")
    assert "id" in header and not [name for name in header if name.endswith("us")]


def test_the_csv_adds_up_to_the_total(cli, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K,dtype,layout,calls\n1..4096,1024,8192,f16,rcr,3\n")
    options = "select", "--shapes", tmp_path / "s.csv", "--top=1"
    rows = list(csv.DictReader(cli(*options, "--format=csv").stdout.splitlines()))
    times = [float(row["estimated_us_in_f32_parts"] or row["estimated_us"]) for row in rows]
    total = json.loads(cli(*options, "--format=json").stdout)["estimated_total_us"]
    assert rows[0]["f32_parts"] and 3 * sum(times) == pytest.approx(total, rel=0.01)


def test_two_cards_of_one_chip_are_refused(cli, tmp_path):
    (tmp_path / "s.csv").write_text("M,N,K\n64,64,64\n")
    options = "--shapes", tmp_path / "s.csv", "--arch=gfx942,MI308X", "-o", tmp_path / "out"
    assert "MI300X and the MI308X are both gfx942" in cli("generate", *options, status=2).stderr

import csv
import html
import io
import os
import re
import subprocess

import pytest

NAME = "</script><img src=x onerror=\"document.title='run'\"><a href='//x'>&amp; $x$"


@pytest.fixture
def page(cli, tmp_path):
    with (shapes := tmp_path / "<i>.csv").open("w") as file:
        csv.writer(file).writerows(
            [
                ("name", "M", "N", "K", "dtype", "layout", "calls"),
                (NAME[:60], "64..4096", 4096, 4096, "f16", "rcr", 3),
                (NAME, 64, 64, 64, "u8", "rcr", 1),
            ]
        )
    return lambda *options: cli("select", "--shapes", shapes, "--allow-unserved", *options).stdout


def cells(text, table):
    body = re.search(f'<table id="{table}">(.*?)</table>', text, re.DOTALL)[1]
    rows = [re.findall(r"<t[dh].*?>(.*?)</t[dh]>", row, re.DOTALL) for row in body.split("</tr>")]
    header, *rows = [[html.unescape(re.sub("<.*?>", "", cell)).strip() for cell in r] for r in rows]
    return [dict(zip(header, row, strict=True)) for row in rows if row]


def test_it_has_the_library_that_a_tuned_table_would(page):
    text, table = page("--format=html"), list(csv.DictReader(io.StringIO(page("--format=tuned"))))
    assert {row["id"] for row in cells(text, "instances")} == {
        row[column] for row in table for column in ("id", "f32_id") if row[column]
    }
    assert all(row["why"] for row in cells(text, "instances"))
    assert len(cells(text, "shapes")) == 7 and "measured" not in cells(text, "shapes")[0]
    assert cells(text, "unserved")[0]["shape"] == f"{NAME} 64x64x64 u8 rcr"
    assert text == page("--format=html")


def test_only_this_cards_measured_times_stand_beside_the_estimates(page, tmp_path):
    header, own, other, junk, *_ = page("--format=tuned", "--no-derived").splitlines()
    lines = f"{header},cu_num,us", f'{own},304,"12,5"', f"{other},80,99", f"{junk},304,n/a"
    (tmp_path / "t.csv").write_text("\n".join(lines))
    text = page("--format=html", "--tuned", tmp_path / "t.csv")
    measured = [(row["shape"], row["measured"]) for row in cells(text, "shapes") if row["measured"]]
    assert measured == [(f"{NAME[:60]} 64x4096x4096 f16 rcr", "12.5 µs")]
    assert "need --compute-units 80" in text and "has no row for 4 shapes" in text


def test_a_time_without_f32_parts_is_not_passed_off_as_theirs(page, tmp_path):
    header, skinny, *_ = page("--format=tuned").splitlines()
    for cells_after, shown in (("20,", "20 µs without parts"), ("20,15", "15 µs")):
        (tmp_path / "t.csv").write_text(f"{header},us,f32_us\n{skinny},{cells_after}")
        rows = cells(page("--format=html", "--tuned", tmp_path / "t.csv"), "shapes")
        assert [row["measured"] for row in rows if row["measured"]] == [shown]


def test_a_page_on_which_nothing_is_served(page):
    text = page("--format=html", "--family=batched_gemm", "--where=dtype=bf16")
    assert len(cells(text, "unserved")) == 8 and 'id="shapes"' not in text


@pytest.mark.toolchain
def test_a_browser_draws_each_shape_and_runs_no_text(page, tmp_path):
    (file := tmp_path / "page.html").write_text(page("--format=html", "--max-instances=2"))
    command = [
        *("chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--disable-quic"),
        *(f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--virtual-time-budget=5000", "--dump-dom", file.as_uri()),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
    drawn = re.sub(r"(?s)<script.*?</script>", "", done.stdout)
    bars, _, roofline = drawn.partition('id="time"')[2].partition('id="roofline"')
    assert roofline.count('<path class="point"') == 7
    labels = [html.unescape(text) for text in re.findall(r">([^<]*)</text>", bars)]
    assert any(label.startswith(NAME[:60]) for label in labels)
    assert "<img src=x" not in re.sub(r'"[^"]*"', "", drawn) and "<i>" not in drawn
    assert "<title>run" not in drawn and "of every shape's first choice" in drawn
    assert "CONSOLE" not in done.stderr  # a script's error, or a request that the page refused

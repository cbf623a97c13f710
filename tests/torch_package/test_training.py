"""A package trains a small CNN on the emulator."""

import sys

import pytest

import ck_gen
from tests.support.packages import command, installed
from tools.support.gradient_sample import SMALL_IDS
from tools.support.paths import GRADIENT_FOLDERS, ROOT
from tools.support.sample import compile_cost

pytestmark = pytest.mark.toolchain


def assert_trains(environment, chosen):
    tests = "-m", "pytest", "--noconftest", "-s", "tests/torch_package/training_on_the_emulator.py"
    printed = command("emulate", sys.executable, *tests, "-k", chosen, cwd=ROOT, env=environment)
    print(printed)
    assert " passed" in printed


def test_with_one_instance_for_each_direction(real, pinned, tmp_path):
    plain = "dtype=f16", "a_layout=NHWGC", "conv=Default", "c_op=PassThrough"
    classic = real.select(*plain, family="classic_conv_fwd")
    unable = ck_gen.why_unsupported(
        classic, ck_gen.ConvShape(n=2, c=8, k=8, image=(7, 7), filter=3)
    )
    forward = min((entry for entry in classic if entry.id not in unable), key=compile_cost)
    folders = (f"--folder={name}" for name in ("grouped_conv2d_fwd", *GRADIENT_FOLDERS))
    ids = ",".join([forward.id, SMALL_IDS["conv_bwd_data"], SMALL_IDS["conv_bwd_weight"]])
    options = *folders, f"--id={ids}", "--name=trainer", "--ck", pinned
    assert_trains(installed(tmp_path, *options), "not whole")


@pytest.mark.wide
def test_from_the_models_own_shapes(pinned, tmp_path):
    from tests.torch_package import models

    shapes = ck_gen.training_shapes_of(*models.trained(is_whole=True))
    (tmp_path / "step.csv").write_text(ck_gen.shapes_csv(shapes))
    assert_trains(installed(tmp_path, "--shapes=step.csv", "--name=trainer", "--ck", pinned), "")

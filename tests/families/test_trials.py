from ck_gen.ck.gpus import GPUS
from ck_gen.limits.common import divide_up

GPU = GPUS["gfx942"]


def test_a_gemm_gets_each_end_of_its_loop_with_and_without_split_k(gemm):
    kernel = gemm.vary(
        pipeline="v2",
        padding="MNKPadding",
        k_per_block=32,
        a_cluster=(4, 64, 1),
        b_cluster=(4, 64, 1),
    )
    period = kernel.requirements(GPU).prefetched_steps
    trials = kernel.trials(GPU)
    ends = {(divide_up(s.k, s.split_k * 32) % period, s.split_k) for s in trials}
    assert ends == {(end, parts) for end in range(period) for parts in (1, 2)}
    assert {shape.n % kernel.n_per_block == 0 for shape in trials} == {True, False}
    assert {shape.k % 32 == 0 for shape in trials} == {True, False}


def test_an_epilogue_is_not_asked_to_split_k(gemm):
    assert {shape.split_k for shape in gemm.vary(c_op="Relu").trials(GPU)} == {1}


def test_single_16_bit_values_are_not_added_atomically(gemm):
    assert {shape.split_k for shape in gemm.vary(c_vector=1).trials(GPU)} == {1}
    assert {
        shape.split_k
        for shape in gemm.vary(c_vector=1, c_dtype="f32", a_compute_dtype="f16").trials(GPU)
    } == {1, 2}


def test_every_instance_of_ck_gets_problems_that_it_can_run(libraries):
    for entry in libraries("gfx942").keep(lambda entry: entry.typed).runnable().entries[::11]:
        kernel = entry.typed
        needs, trials = kernel.requirements(GPU), kernel.trials(GPU)
        is_depthwise = getattr(needs, "is_depthwise", False)
        assert len(trials) >= (2 if is_depthwise else 3), entry.id
        assert not any(map(needs.why_not, trials)), entry.id
        # The rows of a weight gradient are its filters, of which merged groups have only one.
        has_several_tiles = [shape.gemms[0].m > kernel.m_per_block for shape in trials]
        assert all(has_several_tiles) or kernel.op == "conv_bwd_weight", entry.id
        if needs.variant != "GEMM without a batch":
            assert any(shape.gemms[0].batch > 1 for shape in trials), entry.id
        if getattr(kernel, "specialization", "") == "Default":
            for name, plain in {"stride": 1, "pad": 0, "dilation": 1}.items():
                assert any(max(getattr(shape, name)) > plain for shape in trials), (entry.id, name)

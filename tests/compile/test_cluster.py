import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import ck_gen
from tests.support.waiting import wait_until
from tools.support.paths import MINI

pytestmark = pytest.mark.toolchain


def test_all_jobs_finish_though_a_worker_dies(gemm, compiler, calls, tmp_path):
    from distributed import LocalCluster

    catalog = ck_gen.load(*(gemm.vary(m_per_block=rows) for rows in range(64, 448, 64)), ck=MINI)
    (tmp_path / "hold-64").touch()
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        env={"XDG_CACHE_HOME": str(tmp_path / "on the workers")},
    )
    with cluster, ThreadPoolExecutor(1) as thread:
        options = {"compiler": compiler, "cluster": cluster.scheduler_address}
        running = thread.submit(ck_gen.compile_instances, catalog, **options)
        try:
            (worker,) = wait_until(lambda: [parent for rows, _, parent, _ in calls() if rows == 64])
            assert worker != os.getpid()
            os.kill(worker, signal.SIGKILL)
        finally:
            (tmp_path / "hold-64").unlink()
        report = running.result(timeout=120)
    assert [result.status for result in report.results] == ["ok"] * 6
    assert [rows for rows, *_ in calls()].count(64) >= 2
    assert list((tmp_path / "on the workers").rglob("ck.hpp"))
    assert ck_gen.compile_instances(catalog, compiler=compiler).compiled == 0

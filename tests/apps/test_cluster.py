"""One result, whether threads, processes or a Dask cluster on loopback do the work."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest
from commands import mammo
from distributed import Client

from mammo_io import InputError, parallel

RESULTS = ["c/images.csv", "c/exams.csv", "f.csv", "r/registered_pairs.csv"]


def whole_job(name, options):
    mammo(f"index s/dicom --outcomes s/outcomes.csv --out {name}/c {options}")
    mammo(f"features {name}/c --out {name}/f.csv {options}")
    mammo(f"register {name}/c --split validation --out {name}/r {options}")
    return [Path(name, result).read_text() for result in RESULTS]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("cluster")):
        mammo("simulate s --women 16 --size 96x72 --seed 5")
        yield whole_job("alone", "--jobs 1")


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and its two workers. They run in another folder than the command."""

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", "scheduler.json"]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "2") for _ in range(2)]
        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=60) as client:
            client.wait_for_workers(2, 60)
        yield json.loads((tmp_path / "scheduler.json").read_text())["address"], workers


def test_a_cluster_finishes_although_a_worker_is_killed(expected, cluster, monkeypatch):
    (address, workers), done_at_death = cluster, []

    def kill_midway():
        deadline = time.monotonic() + 120
        while (
            len(done := list(Path("dask/c/cache/features").glob("[!.]*"))) < 20
            and time.monotonic() < deadline
        ):
            time.sleep(0.005)
        workers[0].kill()
        done_at_death.append(len(done))

    monkeypatch.setattr("mammo_io.image.reading.display_pixels", None)  # This process decodes nothing.
    threading.Thread(target=kill_midway).start()
    assert whole_job("dask", f"--scheduler {address}") == expected
    assert 20 <= done_at_death[0] < len(list(Path("dask/c/cache/features").iterdir())) - 5


def test_many_jobs_run_in_processes_in_order_and_pass_errors_on():
    def job(number):
        if number < 0:
            raise InputError("negative", Path("file"))
        return number, os.getpid()

    work, ours = parallel.Work("", processes_from=200), os.getpid()
    with parallel.workers(2):
        numbers, processes = zip(*parallel.parallel_map(job, range(200), work), strict=True)
        assert numbers == tuple(range(200)) and ours not in processes
        assert {process for _, process in parallel.parallel_map(job, range(199), work)} == {ours}
        local = work._replace(local=True)
        assert {process for _, process in parallel.parallel_map(job, range(200), local)} == {ours}
        with pytest.raises(InputError, match="file: negative"):
            parallel.parallel_map(job, [*range(200), -1], work)
        with pytest.raises(OSError, match="a worker died"):
            parallel.parallel_map(lambda _: os.getpid() == ours or os._exit(1), range(200), work)


def test_processes_give_the_same_results(expected, monkeypatch):
    chosen = parallel._results

    def always_in_processes(job, items, total, work):
        return chosen(job, items, total, work._replace(processes_from=0))

    monkeypatch.setattr(parallel, "_results", always_in_processes)
    monkeypatch.setattr("mammo_io.image.reading.display_pixels", None)  # This process decodes nothing.
    assert whole_job("processes", "--jobs 2") == expected


def test_a_scheduler_that_does_not_answer_is_named(expected, cluster, monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_SECONDS", 0.2)
    address, workers = cluster
    with Client(address) as client:
        for worker in workers:
            worker.kill()
        while client.nthreads():
            time.sleep(0.05)
        assert "has no worker" in mammo(f"features alone/c --out no.csv --scheduler {address}", 1)
        client.shutdown()
    assert "no Dask scheduler answers" in mammo(f"features alone/c --out no.csv --scheduler {address}", 1)

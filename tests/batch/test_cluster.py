"""A real Dask cluster of worker processes, on loopback."""

import logging
import os
import signal
import sys
from pathlib import Path

import pytest

from tests.media.helpers import portrait, start_command, wait_until, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    options["scheduler_kwargs"] = {"dashboard": False}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=logging.CRITICAL, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_prints_and_writes_what_a_local_run_does(cli, album, client):
    album(40)
    write_clip("album/0003.mkv", [portrait()] * 3)
    Path("album/0007.jpg").write_text("damaged")
    Path("album/notes.txt").write_text("skipped")
    local = cli("album", "--format", "jsonl", "-o", "local")
    remote = cli("album", "--format", "jsonl", "-o", "remote", "--scheduler", client.scheduler.address)
    assert remote == local and local.status == 1 and len(local.records) == 42
    assert sorted(os.listdir("remote")) == sorted(os.listdir("local"))
    assert Path("remote/0039.jpg").read_bytes() == Path("local/0039.jpg").read_bytes()


def test_the_output_is_the_same_when_a_worker_is_killed(cli, album, client):
    album(900)
    victim = next(iter(client.run(os.getpid).values()))
    with start_command("album", "--results", "r.jsonl", "--scheduler", client.scheduler.address) as process:
        wait_until(lambda: os.path.exists("r.jsonl") and os.path.getsize("r.jsonl") > 0)
        os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
        assert len(Path("r.jsonl").read_text().splitlines()) < 900
        assert process.wait(120) == 0
    assert Path("r.jsonl").read_text() == cli("album", "--format", "jsonl").out


def test_without_dask_the_package_is_named(cli, photo, client, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    ran = cli(photo(), "--scheduler", client.scheduler.address)
    assert ran.status == 1 and "dask[distributed]" in ran.err

"""Running a job over many files on this machine's cores."""

import itertools
import os
import signal
import sys
import threading
import warnings
from collections.abc import Generator, Iterable
from concurrent import futures
from typing import Any

from classifiers.runtime.threads import thread_count
from facedetect.batch.inputs import Input, in_runs
from facedetect.batch.job import Job, Outcome
from facedetect.errors import InputError
from facedetect.ordered import ordered_map, submit_ahead

_AHEAD_PER_CORE = 16  # only results wait in memory, and one slow file must not idle the other cores
_inherited: tuple[Job, Any]  # in a forked worker: the job, and the event that says to stop


def run_locally(job: Job, inputs: Iterable[Input]) -> Generator[Outcome, None, None]:
    """`Job.run` for each input, in order. Each core decodes and searches a file of its own."""
    n_cores, inputs = thread_count(job.detector.threads), iter(inputs)
    head = list(itertools.islice(inputs, 4 * n_cores))
    inputs = itertools.chain(head, inputs)
    if len(head) < 4 * n_cores:  # too few to keep the cores busy with a file each
        return ordered_map(lambda item: job.run(item, n_cores), inputs, min(n_cores, len(head)) or 1, len(head))
    if sys.platform == "linux" and n_cores > 1:
        return _run_forked(job, inputs, n_cores)
    return ordered_map(lambda item: job.run(item, 1), inputs, n_cores, _AHEAD_PER_CORE * n_cores)


def _run_forked(job: Job, inputs: Iterable[Input], n_cores: int) -> Generator[Outcome, None, None]:
    """A sixth of the time on a small photo is Python's, which threads take in turn. A fork inherits the kernels."""
    import multiprocessing  # here, as a single photo has no use for it

    context = multiprocessing.get_context("fork")
    stop = context.Event()
    # The only other threads are idle, or draw the progress bar, and workers use nothing that they lock.
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
    pool = futures.ProcessPoolExecutor(n_cores, context, _start_worker, (job, stop, context.parent_process))
    try:
        runs = in_runs(inputs, n_cores)
        for future in submit_ahead(lambda items: pool.submit(_run, items), runs, _AHEAD_PER_CORE * n_cores):
            yield from future.result()
    except futures.BrokenExecutor:
        raise InputError("a worker process was killed; if memory ran out, lower --threads") from None
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _start_worker(job: Job, stop: Any, parent_process: Any) -> None:
    def exit_with_parent() -> None:
        parent_process().join()
        os._exit(1)

    global _inherited
    _inherited = job, stop
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent sets `stop`, and the file in hand is finished
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # which is how a broken pool ends its other workers
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run(items: list[Input]) -> list[Outcome]:
    job, stop = _inherited
    return [job.run(item, 1) for item in items if not stop.is_set()]

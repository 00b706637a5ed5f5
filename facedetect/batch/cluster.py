"""Running a job over many files on a Dask cluster whose workers see the same paths."""

import dataclasses
import functools
import logging
import sys
from collections.abc import Generator, Iterable
from typing import Any

from classifiers.runtime.threads import thread_count
from facedetect.batch.inputs import Input, in_runs
from facedetect.batch.job import Job, Outcome
from facedetect.errors import InputError
from facedetect.media.images.image_reader import configure_pillow
from facedetect.ordered import submit_ahead

_TASKS_AHEAD_PER_THREAD = 8
_LEAST_TASKS_AHEAD = 256  # leaves work for workers that join later
_CONNECT_SECONDS = 10


def run_on_cluster(job: Job, inputs: Iterable[Input], address: str) -> Generator[Outcome, None, None]:
    """The outcome of each input, in order. The files of a worker that dies are done again by another."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None
    with client:
        n_threads = sum(client.nthreads().values())
        if n_threads == 0:
            print(f"Waiting for workers to join {address}.", file=sys.stderr)
        # As a task, unlike scattered data, the job can be made again when the workers that hold it die.
        job = dataclasses.replace(job, detector=job.detector.replace(threads=job.detector.threads or 1))
        shared_job = client.submit(lambda: job, pure=False)

        def submit(items: list[Input]) -> Any:
            task = functools.partial(_run_task, items)  # Dask would search an argument for its keys and futures
            future: Any = client.submit(task, shared_job, pure=False)
            future.items = items
            return future

        def outcomes(future: Any) -> list[Outcome]:
            try:
                return future.result()
            except distributed.KilledWorker:
                if len(future.items) > 1:
                    return [outcome for item in future.items for outcome in outcomes(submit([item]))]
                item = future.items[0]
                return [Outcome(item, error=f"{item.name}: every worker that tried this file died")]
            except Exception as error:  # such as a scheduler that has gone, or workers without this package
                raise InputError(f"{address}: the cluster failed: {type(error).__name__}: {error}") from error

        ahead = max(_LEAST_TASKS_AHEAD, _TASKS_AHEAD_PER_THREAD * n_threads)
        for future in submit_ahead(submit, in_runs(inputs, max(n_threads, 2)), ahead):
            yield from outcomes(future)


def _run_task(items: list[Input], job: Job) -> list[Outcome]:
    configure_pillow()
    outcomes = [job.run(item, thread_count(job.detector.threads)) for item in items]
    for outcome in outcomes:
        outcome.frames = list(job.frames(outcome))
    return outcomes

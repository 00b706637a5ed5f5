"""Running a job over many files on this machine's cores."""

import itertools
from collections.abc import Generator, Iterable

from classifiers.runtime.threads import thread_count
from facedetect.jobs.inputs import Input
from facedetect.jobs.job import FrameMeter, Job, Outcome
from facedetect.ordered import ordered_map

_FILES_AHEAD_PER_THREAD = 64  # only their results wait in memory, and one slow file must not idle the other threads


def run_locally(job: Job, inputs: Iterable[Input], meter: FrameMeter) -> Generator[Outcome, None, None]:
    """The outcome of each input, in order. Each thread decodes and searches a file of its own."""
    n_threads = thread_count(job.detector.threads)
    inputs = iter(inputs)
    head = list(itertools.islice(inputs, 2 * n_threads))
    threads_each = n_threads if len(head) < 2 * n_threads else 1  # a few files cannot keep the cores busy that way
    yield from ordered_map(
        lambda item: job.run(item, threads_each, meter),
        itertools.chain(head, inputs),
        min(n_threads, len(head)) or 1,
        ahead=_FILES_AHEAD_PER_THREAD * n_threads,
    )

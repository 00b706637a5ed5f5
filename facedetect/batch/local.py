"""Running a job over many files on this machine's cores."""

import itertools
import sys
from collections.abc import Generator, Iterable

from classifiers.runtime.threads import thread_count
from facedetect.batch.inputs import Input
from facedetect.batch.job import Job, Outcome
from facedetect.ordered import ordered_map

_AHEAD_PER_CORE = 16  # only results wait in memory, and one slow file must not idle the other cores


def run_locally(job: Job, inputs: Iterable[Input]) -> Generator[Outcome, None, None]:
    """`Job.run` for each input, in order. Each core decodes and searches a file of its own."""
    n_cores = thread_count(job.detector.threads)
    inputs = iter(inputs)
    head = list(itertools.islice(inputs, 4 * n_cores))
    inputs = itertools.chain(head, inputs)
    if len(head) < 4 * n_cores:  # too few to keep the cores busy with a file each
        return ordered_map(lambda item: job.run(item, n_cores), inputs, min(n_cores, len(head)) or 1, len(head))
    if sys.platform == "linux" and n_cores > 1:
        from facedetect.batch.forked import run_forked

        return run_forked(job, inputs, n_cores, _AHEAD_PER_CORE * n_cores)
    return ordered_map(lambda item: job.run(item, 1), inputs, n_cores, _AHEAD_PER_CORE * n_cores)

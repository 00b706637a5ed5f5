"""Timing whole commands."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

DETECT_FACES = [sys.executable, "-m", "facedetect.cli.detect_faces"]


class Timed(NamedTuple):
    """Processor time, unlike the clock's, means something on a busy machine too."""

    seconds: float
    processor_seconds: float
    out: str

    def lead_over(self, other: "Timed") -> str:
        by_clock, by_processor = other.seconds / self.seconds, other.processor_seconds / self.processor_seconds
        return f"{by_clock:.2f}x by the clock, {by_processor:.2f}x by processor time"

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.processor_seconds:.2f} s of processor)"


def timed_command(*command: object, status: int = 0, env: dict[str, str] | None = None) -> Timed:
    """Run a command, which must end with `status`. It may keep its bytecode, as an installed package has that."""
    env = {name: value for name, value in (env or os.environ).items() if name != "PYTHONDONTWRITEBYTECODE"}
    start, used = time.perf_counter(), sum(os.times()[2:4])
    ran = subprocess.run([str(word) for word in command], capture_output=True, env=env)
    if ran.returncode != status:
        raise SystemExit(ran.stderr.decode())
    return Timed(time.perf_counter() - start, sum(os.times()[2:4]) - used, ran.stdout.decode())

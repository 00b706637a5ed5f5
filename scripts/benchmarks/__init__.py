"""The suites of scripts/benchmark.py, each with `add_arguments` and `run`, and what they share."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def best_times(contenders: Mapping[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """The least wall-clock seconds of each contender. They take turns, so a busy spell slows them alike."""
    times = dict.fromkeys(contenders, float("inf"))
    for _ in range(repeats):
        for name, contender in contenders.items():
            start = time.perf_counter()
            contender()
            times[name] = min(times[name], time.perf_counter() - start)
    return times


def fddb_photos(folder: Path, count: int | None = None) -> list[Path]:
    """FDDB's photos, or `count` of them spread evenly over the set."""
    paths = sorted(folder.glob("originalPics/**/*.jpg"))
    if not paths:
        raise SystemExit(f"no FDDB photos under {folder}")
    count = min(count or len(paths), len(paths))
    return [paths[index * len(paths) // count] for index in range(count)]

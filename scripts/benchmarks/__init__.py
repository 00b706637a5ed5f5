"""The suites of scripts/benchmark.py, each with `add_arguments` and `run`, and what they share."""

import itertools
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from PIL import Image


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


def mosaic(data: Path, width: int, height: int, zoom: int) -> Image.Image:
    """A large picture with real texture and faces: FDDB's photos, enlarged and tiled."""
    result, side = Image.new("RGB", (width, height)), 280 * zoom
    corners = list(itertools.product(range(0, width, side), range(0, height, side)))
    for corner, path in zip(corners, fddb_photos(data / "fddb", len(corners)), strict=True):
        with Image.open(path) as photo:
            result.paste(photo.resize((side, side), box=(0, 0, *[min(photo.size)] * 2)), corner)
    return result

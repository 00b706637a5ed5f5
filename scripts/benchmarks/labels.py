"""Exporting labels: detect-faces with each --format beside --format jsonl, as whole commands on FDDB's photos."""

import argparse
import functools
import itertools
import tempfile
from pathlib import Path

from benchmarks import fddb_photos
from benchmarks._commands import DETECT_FACES, timed_command
from facedetect.annotations.export import LABEL_FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds fddb/")
    parser.add_argument("--photos", type=int, default=10_000, help="how many, by repeating them (default: %(default)s)")
    parser.add_argument("--formats", nargs="+", choices=LABEL_FORMATS, default=LABEL_FORMATS)
    parser.add_argument("--threads", type=int, help="default: every core")
    parser.add_argument("--repeats", type=int, default=2)


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        photos = Path(scratch, "photos")
        for index, path in zip(range(args.photos), itertools.cycle(fddb_photos(args.data / "fddb"))):
            (folder := photos / str(index // 1000)).mkdir(parents=True, exist_ok=True)
            (folder / f"{index}.jpg").symlink_to(path.resolve())
        export = functools.partial(_export, threads=args.threads)
        export(next(photos.glob("0/*")), "jsonl", Path(scratch, "compiled"))
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in ("jsonl", *args.formats)}
        for repeat, name in itertools.product(range(args.repeats), times):
            times[name].append(export(photos, name, Path(scratch, f"{name}{repeat}")))
        print(f"{args.photos:,} photos; the least seconds of {args.repeats} runs, and the change from jsonl")
        print(f"{'':8}{'clock':>16}{'processor':>16}")
        least = {name: [min(column) for column in zip(*rows, strict=True)] for name, rows in times.items()}
        for name, seconds in least.items():
            cells = (f"{ours:9.1f}{ours / base - 1:+7.0%}" for ours, base in zip(seconds, least["jsonl"], strict=True))
            print(f"{name:8}{''.join(cells)}")


def _file_name(format_name: str) -> str:
    return {"jsonl": "faces.jsonl", "coco": "faces.json"}.get(format_name, "labels")


def _export(photos: Path, format_name: str, folder: Path, threads: int | None) -> tuple[float, float]:
    """The seconds on the clock, and on the processor."""
    options = ["--results", folder / _file_name(format_name), *(["--threads", threads] if threads else [])]
    return timed_command(*DETECT_FACES, photos, "--format", format_name, *options)[:2]

"""Live sources: the delay and the dropped frames of a 1080p RTSP stream, and memory over a long run. Linux only."""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks._commands import DETECT_FACES, timed_command

RATE = 30
PHOTO = Path(__file__).resolve().parents[2] / "data" / "astronaut.jpg"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", type=int, default=20, help="of the 1080p stream")
    parser.add_argument("--frames", type=int, default=50_000, help="for memory; a new face comes every 50")
    parser.add_argument("--options", default="", help="more for detect-faces, such as --options=--fast")


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        timed_command(*DETECT_FACES, PHOTO, "--blur", "-o", Path(scratch, "compiled.jpg"))
        for name in args.only:
            PARTS[name](args, Path(scratch))


def finding(args: argparse.Namespace, scratch: Path) -> None:
    _watch("finding on one core", 1, args, scratch)


def hiding(args: argparse.Namespace, scratch: Path) -> None:
    _watch("hiding and recording on two cores", 2, args, scratch, "--blur", "-o", str(scratch / "safe.mp4"))


def _watch(label: str, n_cores: int, args: argparse.Namespace, scratch: Path, *options: str) -> None:
    """The first second is left out: it holds the frames that queued while the run started."""
    cores, sent = ",".join(map(str, sorted(os.sched_getaffinity(0))[-n_cores:])), []
    with av.open(_clip(scratch / "clip.mp4")) as clip, _rtsp_server(scratch) as url:
        packets = [packet for packet in clip.demux(video=0) if packet.size]
        output = av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"})
        stream = output.add_stream_from_template(clip.streams.video[0])
        output.start_encoding()
        _send_at_once()
        command = ["taskset", "-c", cores, *DETECT_FACES, url, "--format", "jsonl", *options, *args.options.split()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            printed: list[tuple[bytes, float]] = []
            reader = threading.Thread(
                target=lambda: printed.extend((line, time.monotonic()) for line in process.stdout)
            )
            reader.start()
            while "is reading" not in (scratch / "mediamtx.log").read_text() and process.poll() is None:
                time.sleep(0.05)
            start = time.monotonic()
            for number, original in zip(range((args.seconds + 2) * RATE), itertools.cycle(packets)):
                packet = av.Packet(bytes(original))
                packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, RATE), number, number
                time.sleep(max(0, start + number / RATE - time.monotonic()))
                sent.append(time.monotonic())
                output.mux(packet)
            process.terminate()
            reader.join()
        output.close()
    times = {json.loads(line)["frame"]: moment for line, moment in printed}
    counted = range(RATE, len(sent) - RATE)
    delays = np.array([1000 * (times[number] - sent[number]) for number in counted if number in times])
    print(
        f"{label}: {len(delays) / args.seconds:.1f} frames a second, {len(counted) - len(delays)} of {len(counted)} "
        f"dropped; delay {np.median(delays):.0f} ms at the median, {np.percentile(delays, 99):.0f} ms at the 99th "
        f"percentile, {delays[-1]:.0f} ms at the end"
    )


def _send_at_once() -> None:
    """Turn off Nagle's algorithm on this process's sockets, or the sender would hold some frames back for 40 ms."""
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError), socket.fromfd(int(name), socket.AF_INET, socket.SOCK_STREAM) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _clip(path: Path) -> Path:
    """Two seconds of three faces that drift, encoded as a camera does it: 4 Mbit/s, and no reordered frames."""
    if not path.exists():
        scene = Image.open(PHOTO).resize((720, 1080), box=(60, 0, 401, 512))
        with av.open(path, "w") as output:
            options = {"preset": "veryfast", "tune": "zerolatency", "b": "4M"}
            stream = output.add_stream("libx264", RATE, options, width=1920, height=1080)
            for number in range(2 * RATE):
                pixels = np.tile(np.roll(scene, 2 * abs(number - RATE), axis=1), (1, 3, 1))[:, :1920]
                output.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))))
            output.mux(stream.encode())
    return path


@contextlib.contextmanager
def _rtsp_server(scratch: Path) -> Iterator[str]:
    if not shutil.which("mediamtx"):
        raise SystemExit("this part needs mediamtx on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"paths": {"stream": {}}}
    (scratch / "mediamtx.yml").write_text(json.dumps(settings | {"rtspAddress": address, "rtspTransports": ["tcp"]}))
    log = scratch / "mediamtx.log"
    with log.open("w") as out, subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=scratch, stdout=out) as server:
        try:
            while "listener opened" not in log.read_text() and server.poll() is None:
                time.sleep(0.05)
            yield f"rtsp://{address}/stream"
        finally:
            server.terminate()


def memory(args: argparse.Namespace, scratch: Path) -> None:
    """Results, best crops and a recording, from a pipe that is fed as fast as the results come back."""
    face = Image.open(PHOTO).convert("L").resize((96, 96), box=(124, 20, 324, 220)).tobytes()
    pictures = [b"FRAME\n" + face] * 5 + [b"FRAME\n" + bytes(len(face))] * 45
    outputs = "--crop", scratch / "faces", "--best-crop", "-o", scratch / "long.mkv"
    command = [*DETECT_FACES, "-", "--format", "jsonl", *outputs, *args.options.split()]
    sizes, ids, n_sent, number = [], set(), 0, -1
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"YUV4MPEG2 W96 H96 F25:1 Cmono\n")
        while number < args.frames - 1:
            while n_sent < min(number + 11, args.frames):
                process.stdin.write(pictures[n_sent % len(pictures)])
                n_sent += 1
            process.stdin.flush()
            record = json.loads(process.stdout.readline())
            number, ids = record["frame"], ids | {face["id"] for face in record["faces"]}
            if number + 1 >= (len(sizes) + 1) * args.frames / 5:
                pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
                sizes.append(f"{pages * os.sysconf('SC_PAGESIZE') / 1e6:.1f}")
        process.stdin.close()
    print(f"memory after each fifth of {args.frames} frames, with {len(ids)} tracks: {', '.join(sizes)} MB")


PARTS = {"finding": finding, "hiding": hiding, "memory": memory}

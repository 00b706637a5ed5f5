"""Samples and measures that the media and application tests share."""

import os
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

DATA = Path(__file__).resolve().parents[2] / "data"
# What undoes each EXIF orientation: the turn from the picture as shown to the picture as stored.
TO_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
FACE = (88, 26, 48, 48)  # roughly, in `portrait`


def portrait():
    """A 240x160 RGB photo with one clear face, off centre."""
    with Image.open(DATA / "astronaut.jpg") as image:
        return image.convert("RGB").resize((256, 256), Image.Resampling.LANCZOS).crop((0, 6, 240, 166))


def exif_with(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def box_of(face):
    return tuple(face[key] for key in ("x", "y", "width", "height")) if isinstance(face, dict) else face.box


def overlap(a, b):
    """Intersection over union of two boxes."""
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    common = max(width, 0) * max(height, 0)
    return common / (a[2] * a[3] + b[2] * b[3] - common)


def has_face(faces, box=FACE):
    return any(overlap(box_of(face), box) > 0.4 for face in faces)


def detail(pixels, box=FACE):
    """The mean difference between neighbouring pixels inside a box, which hiding takes nearly to 0."""
    x, y, width, height = box
    region = np.atleast_3d(np.asarray(pixels))[y : y + height, x : x + width, :3].astype(float)
    return np.abs(np.diff(region, axis=1)).mean()


def write_clip(path, pictures, times_ms=None, codec="libx264", pix_fmt="yuv420p", audio=None, prepare=None):
    """A video of PIL images, 25 a second unless `times_ms` says otherwise, with a tone in the `audio` codec."""
    with av.open(str(path), "w") as output:
        options = {"crf": "12"} if codec.startswith("lib") else {}
        stream = output.add_stream(codec, 25, options | ({"x265-params": "log-level=none"} if "265" in codec else {}))
        stream.codec_context.width, stream.codec_context.height = pictures[0].size
        stream.codec_context.pix_fmt = pix_fmt
        if times_ms:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        sound = output.add_stream(audio, 48000, layout="mono") if audio else None
        if prepare:
            prepare(output, stream)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = (times_ms[index] if times_ms else 40 * index), Fraction(1, 1000)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
        if sound:
            tone = (8000 * np.sin(np.arange(1920 * len(pictures)) / 20)).astype(np.int16)[None]
            frame = av.AudioFrame.from_ndarray(tone, "s16", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            output.mux(sound.encode(frame) + sound.encode())
    return path


def read_clip(path):
    """The times and the RGB pixels, as stored, of every frame."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        return [frame.time for frame in frames], [frame.to_ndarray(format="rgb24") for frame in frames]


def start_command(*arguments, limits=None, **options):
    """detect-faces as a process of its own, with its output piped, under `limits` as `resource` names them."""
    if limits:
        import resource

        options["preexec_fn"] = lambda: [resource.setrlimit(getattr(resource, k), (v, v)) for k, v in limits.items()]
        options["env"] = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # a limit on size would cut those files too
    command = [sys.executable, "-m", "facedetect.cli.detect_faces", *map(str, arguments)]
    return subprocess.Popen(command, **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


def wait_until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value

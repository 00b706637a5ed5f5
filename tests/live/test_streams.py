"""RTSP, MJPEG, pipes and cameras without a screen."""

import contextlib
import itertools
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import av
import pytest
from PIL import Image

from facedetect import Detector, InputError, Tracker
from facedetect.live import feed as feed_module
from facedetect.live import sources
from tests.conftest import without_notice
from tests.live.servers import MjpegServer, RtspServer
from tests.media.helpers import detail, has_face, portrait, read_clip, start_command, wait_until, write_clip

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.skipif(os.name != "posix", reason="needs signals")]
BLANK = Image.new("RGB", (240, 160), "grey")


@contextlib.contextmanager
def watching(*arguments, **options):
    with open("out.txt", "w") as out, open("err.txt", "w") as err:
        process = start_command(*arguments, "--format", "jsonl", stdout=out, stderr=err, **options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def printed():
    return [json.loads(line) for line in Path("out.txt").read_text().split("\n")[:-1]]


def said():
    return without_notice(Path("err.txt").read_text())


def frames_in(path):
    """Those of a recording that may have only just begun, or be cut off."""
    with contextlib.suppress(av.FFmpegError, IndexError):
        return read_clip(path)[1]
    return []


@pytest.mark.parametrize(("kind", "recording"), [(RtspServer, "safe.mp4"), (MjpegServer, "safe.mkv")])
def test_a_server_that_is_killed_is_joined_again_and_the_recording_survives_a_kill(kind, recording):
    with kind() as server, watching(server.url(), "--blur", "-o", recording) as process:
        wait_until(lambda: len(printed()) > 2)
        server.kill()
        wait_until(lambda: "trying to join it again" in said())
        n_before = len(printed())
        server.start()
        wait_until(lambda: len(frames_in(recording)) > n_before + 2)
        process.kill()
    assert said().count("\n") == 2 and said().endswith("joined again\n")
    assert "s3cr" not in said() + Path("out.txt").read_text()
    assert all(has_face(record["faces"]) for record in printed())
    for field in "frame", "time":
        values = [record[field] for record in printed()]
        assert values == sorted(set(values))
    times, pictures = read_clip(recording)
    assert times == pytest.approx([record["time"] for record in printed()][: len(times)], abs=0.002)
    assert len(pictures) > n_before and max(map(detail, pictures)) < detail(portrait()) / 3


@pytest.mark.parametrize("kind", [RtspServer, MjpegServer])
def test_a_stall_is_reported_and_outlasted(kind, monkeypatch, caplog):
    with kind() as server, contextlib.closing(Detector().detect_frames(server.url())) as frames:
        monkeypatch.setattr(feed_module, "PATIENCE", 1)
        monkeypatch.setattr(sources, "PATIENCE", 1)
        assert has_face(next(frames).faces)
        server.processes[0].send_signal(signal.SIGSTOP)

        def wake():
            try:
                wait_until(lambda: "stopped sending" in caplog.text)
            finally:
                server.processes[0].send_signal(signal.SIGCONT)

        threading.Thread(target=wake, daemon=True).start()
        rejoined = (frame for frame in itertools.islice(frames, 2000) if "joined again" in caplog.text)
        assert has_face(next(rejoined).faces) and "stopped sending" in caplog.text


@pytest.mark.parametrize("kind", [RtspServer, MjpegServer])
def test_a_wrong_password_or_an_absent_server_gets_one_line_without_the_password(kind, cli):
    with kind() as server:
        refused = cli(server.url("wr0ng/pw"), "-o", "new.mp4")
    absent = cli(server.url() + "?pwd=s3cr")
    assert (refused.status, absent.status) == (1, 1) and not Path("new.mp4").exists()
    assert refused.err.endswith("the user name or the password is wrong or missing\n")
    assert absent.err.endswith("Connection refused\n") and (refused.err + absent.err).count("\n") == 2
    with pytest.raises(InputError) as caught:
        next(Detector().detect_frames(server.url()))
    shown = refused.err + absent.err + "".join(traceback.format_exception(caught.value))
    assert "wr0ng" not in shown and "s3cr" not in shown


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_a_server_that_never_answers_is_given_up(scheme, cli, monkeypatch):
    monkeypatch.setattr(feed_module, "PATIENCE", 0.2)
    monkeypatch.setattr(sources, "PATIENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        ran = cli(f"{scheme}://127.0.0.1:{mute.getsockname()[1]}/")
    assert ran.status == 1 and ran.err.endswith("no answer in 0.2 seconds\n")


def test_events_and_best_crops_come_when_a_face_leaves():
    with MjpegServer() as server, watching(server.url(), "--events", "--crop", "faces", "--best-crop") as process:
        wait_until(printed)
        assert not Path("faces").exists()
        server.show(BLANK)
        wait_until(lambda: len(printed()) == 2)
        (crop,) = Path("faces").iterdir()
        server.show(portrait())
        wait_until(lambda: len(printed()) == 3)
        process.terminate()
        assert process.wait(20) == 143
    events = [(record["event"], face["id"]) for record in printed() for face in record["faces"]]
    assert events == [("appeared", 1), ("left", 1), ("appeared", 2), ("left", 2)]
    assert "_face1_" in crop.name and len(Detector().detect(crop)) == 1 and len(list(Path("faces").iterdir())) == 2


def test_a_url_of_known_length_is_a_file(cli):
    write_clip("clip.mp4", [portrait()] * 30)
    with MjpegServer() as server:
        base = server.url().removesuffix("stream")
        ran = cli(f"{base}clip.mp4", "--format", "jsonl", "-o", "copies")
        assert cli(f"{base}frame.jpg").out.count("1 face") == 1
        assert cli(f"{base}missing.jpg").err.endswith("not found\n")
    assert [record["frame"] for record in ran.records] == list(range(30))
    (copy,) = Path("copies").rglob("*.mp4")
    assert len(read_clip(copy)[0]) == 30 and "s3cr" not in f"{copy}{ran.out}"


def test_no_playlist_or_list_of_paths_reaches_the_network(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener, MjpegServer() as server:
        port = listener.getsockname()[1]
        url = f"http://127.0.0.1:{port}/a.ts"
        playlists = {
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\n{url}\n",
            "b.mp4": f"ffconcat version 1.0\nfile '{url}'\n",
            "c.sdp": f"v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\n",
            "list.txt": url,
        }
        Path("folder").mkdir()
        for name, text in playlists.items():
            Path("folder", name).write_text(text)
        served = f"http://127.0.0.1:{server.port}/folder/a.m3u8"
        for arguments in ["folder"], [served], ["--camera", "folder/a.m3u8"], ["--files-from", "folder/list.txt"]:
            assert cli(*arguments).status == 1
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def streamed(format_name, codec, n_frames):
    """A clip as it is written to a pipe, without a length or an index."""
    chunks = []
    sink = type("Sink", (), {"write": lambda _, data: chunks.append(bytes(data))})()
    options = {"movflags": "frag_keyframe+empty_moov"} if format_name == "mp4" else {}
    with av.open(sink, "w", format_name, options=options) as output:
        stream = output.add_stream(codec, 25, {"g": "5"}, width=240, height=160)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for _ in range(n_frames):
            output.mux(stream.encode(av.VideoFrame.from_image(portrait())))
        output.mux(stream.encode())
    return b"".join(chunks)


def test_an_open_pipe_prints_as_it_comes_and_ends_with_it():
    with watching("-", "--fps", "5", stdin=subprocess.PIPE) as process:
        process.stdin.write(streamed("mpegts", "libx264", 20))
        process.stdin.flush()
        wait_until(lambda: len(printed()) > 1)
        process.stdin.close()
        assert process.wait(20) == 0
    assert 2 <= len(printed()) <= 4 and all(has_face(record["faces"]) for record in printed())


@pytest.mark.parametrize(
    ("format_name", "codec"),
    [
        *((name, "libx264") for name in ("mpegts", "matroska", "mp4", "flv", "nut", "h264")),
        *[("mjpeg", "mjpeg"), ("mpjpeg", "mjpeg"), ("yuv4mpegpipe", "rawvideo")],
    ],
)
def test_each_kind_of_stream_is_live_in_a_pipe_that_stays_open(format_name, codec, monkeypatch):
    monkeypatch.setattr("facedetect.live.pipe._INTERVAL", 0.02)
    content, (reader, writer) = streamed(format_name, codec, 15), os.pipe()
    with open(reader, "rb") as source, open(writer, "wb") as sink:
        threading.Thread(target=lambda: (sink.write(content), sink.flush()), daemon=True).start()
        (limit := threading.Timer(20, sink.close)).start()
        first = next(frames := Detector().detect_frames(source))
        limit.cancel()
        assert has_face(first.faces) and not sink.closed
        threading.Thread(target=sink.close, daemon=True).start()
        assert [frame.number for frame in frames][-1] == 14


@pytest.mark.parametrize("kind", ["photo", "stated length", "faster than the clock"])
def test_a_file_in_a_slow_pipe_is_read_whole(kind, monkeypatch):
    monkeypatch.setattr("facedetect.live.pipe._INTERVAL", 0.01)
    monkeypatch.setattr("facedetect.live.pipe._LONGEST_BURST", 1)
    portrait().save("photo.jpg")
    content = {
        "photo": Path("photo.jpg").read_bytes,
        "stated length": lambda: Path(write_clip("clip.mkv", [portrait()] * 10)).read_bytes(),
        "faster than the clock": lambda: streamed("h264", "libx264", 40),
    }[kind]()
    reader, writer = os.pipe()
    os.write(writer, content)
    threading.Timer(0.3, os.close, [writer]).start()
    with open(reader, "rb") as source:
        assert sources.open_stream(source) == content


def test_a_slow_reader_skips_to_the_newest_frame():
    feed = sources.open_camera(write_clip("in.mp4", [portrait()] * 8))
    frames = feed.frames()
    taken = [next(frames).number, next(frames).number]
    wait_until(feed._closed.is_set)
    time.sleep(0.1)
    taken += [frame.number for frame in frames]
    assert taken[-1] == 7 and len(taken) <= 3 and feed.n_dropped == 8 - len(taken)


@pytest.mark.parametrize("hiding", [False, True])
def test_late_frames_overlap_and_every_other_is_hurried_unless_hiding(monkeypatch, hiding):
    def search(detector, number, threads):
        searches.append(detector.fast)
        if number == 1:
            wait_until(feed._closed.is_set)  # by when all the others are waiting
        elif number >= 4:
            both_at_once.wait()
        return []

    monkeypatch.setattr(feed_module, "_LONGEST_WAIT", 600)
    monkeypatch.setattr(feed_module, "_LATE", -1)
    monkeypatch.setattr("facedetect.detector.find_in_frame", search)
    monkeypatch.setattr("facedetect.detector.picture_of", lambda frame, colour: frame.number)
    searches, both_at_once = [], threading.Barrier(2, timeout=20)
    feed = sources.open_camera(write_clip("in.mp4", [BLANK] * 8))
    followed = Tracker(Detector(threads=2, for_hiding=hiding)).follow(feed)
    assert [found.number for _, found in followed] == list(range(8))
    assert not searches[0] and sum(searches) == (0 if hiding else 4)


def test_no_clear_crop_goes_into_the_folder_of_a_hidden_recording(cli):
    clip = write_clip("in.mp4", [portrait()])
    ran = cli("--camera", clip, "--no-window", "--blur", "-o", "safe", "--crop", "safe/faces")
    assert ran.status == 1 and "would show faces" in ran.err and not Path("safe").exists()
    assert cli("--camera", clip, "--no-window", "--blur", "-o", "safe").status == 0
    for options in ["--crop", "safe/faces"], ["-o", "safe/boxed.mkv"]:
        assert "would show faces" in cli(clip, *options).err
    assert "may show faces" not in cli(clip, "--blur", "-o", "safe").err


def test_the_results_of_a_live_source_are_replaced_only_when_asked(cli):
    arguments = "--camera", write_clip("in.mp4", [portrait()]), "--no-window", "--results", "new/r.json"
    assert cli(*arguments).status == 0 and has_face(json.loads(Path("new/r.json").read_text())[0]["faces"])
    assert cli(*arguments, "-o", "boxed.mkv").status == cli("in.mp4", "--results", "new/r.json").status == 1
    assert not Path("boxed.mkv").exists() and cli(*arguments, "--overwrite").status == 0


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_camera_without_a_display_prints_its_results(monkeypatch, cli):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    clip = write_clip("in.mp4", [portrait()] * 3)
    ran = cli("--camera", clip, "-o", "boxed.webm")
    assert ran.status == 0 and "frame 2 at 0.080 s: 1 face" in ran.out and "no display" in ran.err
    assert len(read_clip("boxed.webm")[0]) == ran.out.count("frame")
    for output, options in ("boxed.webm", []), (clip, ["--overwrite"]):
        before = Path(output).read_bytes()
        assert cli("--camera", clip, "-o", output, *options).status == 1 and Path(output).read_bytes() == before
    assert cli("--camera", clip, "--window").status == 1
    assert cli("--camera", "987").err.endswith("camera 987: No such file or directory\n")


def test_hiding_skips_no_frame_for_fps_and_covers_a_face_before_it_is_found(cli, monkeypatch):
    monkeypatch.setattr(feed_module, "_LONGEST_WAIT", 600)
    clip = write_clip("in.mp4", [BLANK] * 3 + [portrait()] * 2)
    ran = cli("--camera", clip, "--no-window", "--fill", "--fps", "1", "-o", "safe.ts", "--format", "jsonl")
    assert [has_face(record["faces"]) for record in ran.records] == [False] * 3 + [True] * 2
    assert [picture[40:60, 100:120].max() < 20 for picture in read_clip("safe.ts")[1]] == [True] * 5

"""The package as users get it. FACEDETECT_TEST_EFFORT=2 adds real installs, which need a package index and minutes."""

import contextlib
import filecmp
import http.client
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import tomllib
from pathlib import Path

import pytest
import setuptools
from PIL import Image

from classifiers.runtime import processor
from tests.conftest import without_notice
from tests.media.helpers import DATA, FACE, detail, has_face, portrait, write_clip
from tests.viola_jones.helpers import EFFORT

pytestmark = pytest.mark.usefixtures("scratch")

ROOT = DATA.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
ON_THE_ALBUM = [
    "detect-faces album clip.mp4 --blur -o safe --crop faces",
    "train-cascade album -o model.npz --stumps 8 --samples 200",
    "evaluate-cascade --annotations album --model built-in model.npz --sheets sheets",
    "compare-classifiers --annotations album --samples 50 --features 8 --only gaussian-nb",
]
slow = pytest.mark.skipif(EFFORT == 1 or sys.platform != "linux", reason="on Linux, set FACEDETECT_TEST_EFFORT=2")


@pytest.fixture
def inputs(album):
    rows = [",".join(map(str, (Path(name).name, *FACE))) for name in album(12)]
    Path("album/boxes.csv").write_text("\n".join(["image,x,y,width,height", *rows]))
    write_clip("clip.mp4", [portrait()] * 2)


def test_every_file_of_the_packages_would_be_installed():
    for package, patterns in PROJECT["tool"]["setuptools"]["package-data"].items():
        files = {path for path in (ROOT / package).rglob("*.*") if "__pycache__" not in path.parts}
        data = {path for pattern in patterns for path in (ROOT / package).glob(pattern)}
        assert {path for path in files if path.suffix != ".py"} == data


def test_the_search_for_packages_finds_them_all_and_follows_no_link(tmp_path):
    """Wine, for one, leaves a link to the root of the file system in build/, where pip would search for ever."""
    settings = dict(PROJECT["tool"]["setuptools"]["packages"]["find"])
    find = setuptools.find_namespace_packages if settings.pop("namespaces", True) else setuptools.find_packages
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "link").symlink_to(ROOT / "classifiers")
    assert find(tmp_path) == []
    folders = {path.parent for name in ("classifiers", "facedetect") for path in (ROOT / name).rglob("*.py")}
    assert set(find(ROOT, **settings)) == {".".join(folder.relative_to(ROOT).parts) for folder in folders}


def test_without_libgl_every_command_works(inputs):
    Path("cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    script = f"""
import pkgutil, sys
for name, *arguments in map(str.split, sys.argv[1:]):
    print("status", pkgutil.resolve_name({PROJECT["project"]["scripts"]}[name])(arguments))
"""
    commands = [*ON_THE_ALBUM, "detect-faces --camera clip.mp4 --no-window"]
    ran = subprocess.run([sys.executable, "-c", script, *commands], capture_output=True, text=True)
    assert [line[7:] for line in ran.stdout.splitlines() if line.startswith("status")] == list("00000"), ran.stderr


def test_without_pyav_and_pillow_heif_photos_work_and_other_files_get_one_line(cli, photo):
    assert cli(photo(), "-o", "photo.heic").status == 0
    write_clip("clip.mp4", [portrait()])
    script = """
import sys
sys.modules.update(av=None, pillow_heif=None)
from facedetect.cli.detect_faces import main
for line in sys.argv[1:]:
    print("status", main(line.split()), file=sys.stderr)
"""
    needs = {"clip.mp4": "PyAV", "--camera clip.mp4": "PyAV", "photo.heic": "heif", "photo.jpg -o a.heic": "heif"}
    plain = "photo.jpg -q --blur -o safe.webp --crop faces --report check.html"
    ran = subprocess.run([sys.executable, "-c", script, plain, *needs], capture_output=True, text=True)
    first, *lines = without_notice(ran.stderr).splitlines()
    assert first == "status 0" and Path("safe.webp").exists() and lines[1::2] == ["status 1"] * len(needs), ran.stderr
    assert all(package in line for line, package in zip(lines[::2], needs.values(), strict=True)), ran.stderr


def test_the_manuals_web_service_answers(photo):
    waitress = pytest.importorskip("waitress")
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1], names)
    server = waitress.create_server(names["app"], listen="127.0.0.1:0")
    threading.Thread(target=server.run, daemon=True).start()

    def post(path, body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.effective_port)) as connection:
            connection.request("POST", path, body, {"Content-Type": "application/x-www-form-urlencoded"})  # as curl
            return (response := connection.getresponse()).status, response.read()

    content = Path(photo()).read_bytes()
    assert has_face(json.loads(post("/faces", content)[1]))
    assert detail(Image.open(io.BytesIO(post("/hidden", content)[1]))) < detail(portrait()) / 3
    assert post("/faces", b"photo.jpg")[0] == 400
    server.task_dispatcher.shutdown()
    server.trigger.pull_trigger(server.close)


@pytest.fixture(scope="module")
def installs():
    """A folder that any user can enter, with an install from a wheel and one from a git URL."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        ignored = shutil.ignore_patterns(".git", ".venv", "build", "__pycache__")
        source = shutil.copytree(ROOT, root / "source", symlinks=True, ignore=ignored)
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in ["init", "-q"], ["add", "-A"], ["commit", "-qm", "Test"], ["clean", "-qxdf"]:
            subprocess.run([*git, *step], cwd=source, check=True)
        pip = [sys.executable, "-m", "pip", "-q"]
        subprocess.run([*pip, "install", "--no-deps", "-t", root / "git", f"git+{source.as_uri()}"], check=True)
        subprocess.run([*pip, "wheel", "--no-deps", "-w", root, source], check=True)
        subprocess.run([*pip, "install", "--no-deps", "-t", root / "wheel", *root.glob("*.whl")], check=True)
        shutil.rmtree(source)
        yield root


def start(site, line, **options):
    name, *arguments = line.split()
    env = {"PYTHONPATH": str(site), "HOME": str(site / "home")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([site / "bin" / name, *arguments], env=env, **pipes, **options)


@slow
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_install_holds_the_packages_whole(installs, kind):
    files = [path for name in ("classifiers", "facedetect") for path in (ROOT / name).rglob("*.*")]
    names = [path.relative_to(ROOT) for path in files if "__pycache__" not in path.parts]
    assert Path("facedetect/models/face.npz") in names
    assert filecmp.cmpfiles(ROOT, installs / kind, names, shallow=False)[1:] == ([], [])
    for command in PROJECT["project"]["scripts"]:
        assert start(installs / kind, f"{command} --help").communicate()[0].startswith(f"usage: {command}")


@slow
def test_first_runs_at_once_from_a_wheel_and_then_every_command(installs, inputs):
    site = installs / "wheel"
    for process in [start(site, "detect-faces album/0000.jpg --format jsonl") for _ in range(3)]:
        assert has_face(json.loads(process.communicate()[0])["faces"])
    assert list(site.rglob("*.kernel"))
    for line in ON_THE_ALBUM:
        err = (process := start(site, line)).communicate()[1]
        assert process.returncode == 0, err


@slow
def test_after_compiling_ahead_another_processor_compiles_nothing(installs, inputs):
    environment = os.environ | {"PYTHONPATH": str(installs / "wheel"), "NUMBA_CACHE_DIR": os.path.abspath("cache")}
    command = installs / "wheel" / "bin" / "detect-faces"
    subprocess.run([command, "--compile"], env=environment, check=True)
    for name, features in [processor.OWN, *processor.OWN.portable()]:
        other = {"NUMBA_CPU_NAME": f"{name}-like", "NUMBA_CPU_FEATURES": features} if name != processor.OWN.name else {}
        line = [command, "album", "clip.mp4", "--blur", "-o", name]
        ran = subprocess.run(line, env=environment | other, capture_output=True, text=True)
        assert ran.returncode == 0 and "Compiling" not in ran.stderr


@slow
def test_a_read_only_install_and_home(installs):
    site, user = installs / "git", {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
    (site / "home").mkdir()
    portrait().save(site / "photo.jpg")
    subprocess.run(["chmod", "-R", "a+rX,a-w", site], check=True)
    try:
        process = start(site, "detect-faces photo.jpg --format jsonl", cwd=site, **user)
    except PermissionError:
        pytest.skip("only root may run this Python")
    out, err = process.communicate()
    assert has_face(json.loads(out)["faces"]) and "could not be saved" in err


@pytest.mark.parametrize("command", PROJECT["project"]["scripts"])
def test_a_command_that_is_not_on_the_path_runs_as_a_module(command):
    module = PROJECT["project"]["scripts"][command].partition(":")[0]
    assert subprocess.check_output([sys.executable, "-m", module, "--help"], text=True).startswith(f"usage: {command}")

"""Compiling, the cache and the loader, on a small package of kernels in processes of their own."""

import collections
import itertools
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import classifiers.runtime
import facedetect
from classifiers.runtime import fence, loader, processor
from classifiers.runtime.cache import Entry, KernelCache
from facedetect.detection.resize import resize_region

inside_the_fence = pytest.mark.skipif(
    not fence.may_use_internals(), reason="this Numba is used only through its public API"
)

FILES = {
    "__init__.py": "",
    "constant.py": "BASE = 0",
    "helper.py": """
import numpy as np
from classifiers.runtime import simd
from classifiers.runtime.kernel import inline
@inline
def step(lanes): return simd.lane(simd.full(1, np.int64, lanes), 0)
""",
    "caller.py": """
import collections
import numpy as np
from classifiers.runtime.kernel import kernel
from .constant import BASE
from .helper import step
Pair = collections.namedtuple("Pair", "values scale")
@kernel
def add(x): return x + step(4) + BASE
@kernel
def item(values, index): return values[index]
@kernel
def logs(pair, count):
    if count < 0:
        raise ValueError("negative")
    out = np.empty(count)
    for i in range(count):
        out[i] = np.log(add(pair.values[i])) * pair.scale
    return Pair(out, count), pair.values
@kernel
def wait(flags):
    flags[1] = 1
    while not flags[0]:
        logs(Pair(flags, 1), 1)
""",
}


class Package:
    def __init__(self, root):
        self.root, self.folder = root, root / "classifiers"
        runtime = Path(classifiers.runtime.__file__).parent
        shutil.copytree(runtime, self.folder / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
        for name, text in FILES.items():
            (self.folder / name).write_text(text)

    def start(self, code, **switches):
        script = f"import sys\nfrom classifiers.caller import *\n{code}\nprint('numba' in sys.modules)"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment |= dict.fromkeys(("XDG_CACHE_HOME", "LOCALAPPDATA"), str(self.root / "home")) | switches
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-B", "-c", script], cwd=self.root, env=environment, **pipes)

    def run(self, code, **switches):
        return finish(self.start(code, **switches))


def finish(process):
    """What the code printed, whether Numba was imported, and how many notices there were."""
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, err
    *words, imported = out.split()
    return " ".join(words), imported == "True", len(err.splitlines())


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path)


@inside_the_fence
def test_a_kernel_is_compiled_once_and_again_when_what_it_imports_changes(package):
    code = "print(add(1), add(1.0))"
    assert [package.run(code), package.run(code)] == [("2 2.0", True, 1), ("2 2.0", False, 0)]
    assert package.run(f"import numba; {code}") == ("2 2.0", True, 0)
    (package.folder / "helper.py").write_text(FILES["helper.py"].replace("1", "2"))
    assert package.run(code) == ("3 3.0", True, 1)
    (package.folder / "constant.py").write_text("BASE = 10")
    assert package.run(code) == ("13 13.0", True, 1)
    assert len(list(package.root.rglob("*.kernel"))) == 2


EXERCISE = """
import threading, tracemalloc
values = np.arange(4.0)
(result, count), same = logs(Pair(values, 2), 3)
print(np.allclose(result, 2 * np.log([1, 2, 3])), count, same is values, item(values[::2], 1), item(values, 1))
try:
    logs(Pair(values, 2), -1)
except ValueError as error:
    print(error)
flags = np.zeros(2, np.int64)
(thread := threading.Thread(target=wait, args=[flags])).start()
while not flags[1]: pass
flags[0] = 1  # reached only if the kernel has let go of the GIL
thread.join()
references = sys.getrefcount(values)
tracemalloc.start()
growths = []
for _ in range(3):  # a leak shows in every batch, and the growth of one of Python's own tables does not
    before = tracemalloc.get_traced_memory()[0]
    for _ in range(2000): logs(Pair(values, 2), 3)
    growths.append(tracemalloc.get_traced_memory()[0] - before)
print(min(growths) < 8000, sys.getrefcount(values) == references)
tracemalloc.stop()
"""


@inside_the_fence
def test_loaded_kernels_behave_as_numbas_do_and_numba_can_follow_them(package):
    expected = "True 3 True 2.0 1.0 negative True True"
    assert [package.run(EXERCISE), package.run(EXERCISE)] == [(expected, True, 1), (expected, False, 0)]
    later = "print(item(index=1, values=np.arange(3)), item(result, 0), logs(Pair(result, 1), 1)[0].values); del result"
    assert package.run(EXERCISE + later) == (f"{expected} 1 0.0 [0.]", True, 1)


@inside_the_fence
def test_a_kernels_callees_are_part_of_it_and_a_programs_own_numba_code_is_unharmed(package):
    own = "numba.cfunc('f8(i8)')(lambda count: logs(Pair(np.ones(3), 1), count)[0].values[0] + len(np.empty(count)))"
    code = f"logs(Pair(np.ones(3), 1), 1)\nimport numba\nprint(round({own}.ctypes(2), 2))"
    assert package.run(code)[0] == "2.69"
    assert [path.name.split(".")[1] for path in package.root.rglob("*.kernel")] == ["logs"]


@inside_the_fence
def test_numbas_switches_have_code_of_their_own(package):
    code = "try: print(item(np.arange(9)[:2], 5))\nexcept IndexError: print('checked')"
    results = [package.run(code, **switches) for switches in ({}, {"NUMBA_BOUNDSCHECK": "1"}) * 2]
    assert results == [("5", True, 1), ("checked", True, 1), ("5", False, 0), ("checked", False, 0)]


@inside_the_fence
def test_first_runs_at_once_do_not_mix_up_their_code(package):
    first = [package.start(f"print(add({number}))") for number in ("1", "1.5", "1")]
    results = [finish(process) for process in first]
    assert [printed for printed, _, _ in results] == ["2", "2.5", "2"]
    assert sum(n_notices for _, _, n_notices in results) == 2 or os.name != "posix"  # each is compiled by one of them
    assert package.run("print(add(1), add(1.5))") == ("2 2.5", False, 0)


@pytest.mark.skipif(sys.platform == "darwin", reason="the user's cache folder is not the test's own")
@inside_the_fence
def test_the_users_folder_serves_a_read_only_install_and_none_is_needed(package):
    (package.folder / "__pycache__").touch()  # unlike permissions, this stops root too
    assert [package.run("print(add(1))") for _ in range(2)] == [("2", True, 1), ("2", False, 0)]
    shutil.rmtree(package.root / "home")
    (package.root / "home").touch()
    assert package.run("print(add(1))") == ("2", True, 2)


@pytest.mark.skipif(not processor.OWN.portable(), reason="needs an x86-64 processor")
@inside_the_fence
def test_code_compiled_ahead_serves_another_processor_and_is_not_mixed_with_its_own(package):
    imports = "from classifiers.runtime import folders, processor\n"
    name, features = processor.OWN.portable()[-1]
    level = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    package.run(f"{imports}folders.leave_mark(processor.OWN.mark); add(1)", **level)
    assert package.run(f"{imports}print(add(1), processor.NAME)") == (f"2 {name}", False, 0)
    # What this processor adds may use instructions that the level lacks.
    assert [package.run("print(add(1.0))", **switches)[2] for switches in ({}, {}, level)] == [1, 0, 1]
    package.run(f"{imports}folders.leave_mark(processor.OWN.mark)")
    assert package.run(f"{imports}print(processor.NAME)")[0] == processor.OWN.name


def test_a_processor_is_given_only_the_levels_that_it_can_run():
    levels = [level.name for level in processor.Processor("", processor._V4_WITH_VNNI).portable()]
    assert levels == ["x86-64-v4", "x86-64-v3", "x86-64-v2"]
    for lacking, best in ("+avx512vnni", levels[1:]), ("+fma", levels[2:]), ("+ssse3", []):
        features = processor._V4_WITH_VNNI.replace(lacking, "-" + lacking[1:])
        assert [level.name for level in processor.Processor("", features).portable()] == best


def test_a_damaged_file_reads_as_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache, entry = KernelCache("name", tmp_path, b"source"), Entry(None, b"code")
    assert cache.write("int64", entry) and cache.read("int64") == entry
    assert cache.read("float64") is None and KernelCache("name", tmp_path, b"edited").read("int64") is None
    (path,) = (path for path in tmp_path.rglob("*") if path.is_file())
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]:
            path.write_bytes(damaged)
            assert cache.read("int64") is None


def test_values_are_told_apart_as_numba_tells_them():
    point = collections.namedtuple("Point", "x y")
    grid = np.zeros((4, 4), np.int16)
    arrays = [grid, grid.T, grid[::2], grid[:1].T, grid[0], grid[:0], np.broadcast_to(grid, (4, 4)), grid > 0, grid / 2]
    scalars = [1, True, 1.0, None, np.float32(1), np.uint8(1), np.bool_(1), np.array(1)]
    tuples = [(), (1,), (1, 2), (1, 2.0), (grid, (1, grid.T)), point(1, 2), point(grid, 2)]
    values = arrays + scalars + tuples
    assert [loader.signature((value,)) for value in values] == [str(numba.typeof(value)) for value in values]
    for a, b in itertools.combinations(values, 2):
        assert loader.kinds((a,)) != loader.kinds((b,)) or numba.typeof(a) == numba.typeof(b)
    for unusual in grid.astype(grid.dtype.newbyteorder()), np.ma.array(grid), [1], "1":
        assert loader.signature((unusual,)) not in [loader.signature((value,)) for value in values]


@inside_the_fence
def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(resize_region)) is resize_region


def test_an_untested_numba_takes_the_public_path(package):
    with (package.folder / "runtime" / "fence.py").open("a") as file:
        file.write("TESTED_VERSIONS = ()")
    (package.folder / "runtime" / "compiler.py").unlink()
    assert package.run(f"{EXERCISE}print(type(add).__name__)") == (
        "True 3 True 2.0 1.0 negative True True CPUDispatcher",
        True,
        0,
    )
    code = "print(add(1), sum(add.stats.cache_hits.values()))"
    assert package.run(code)[0] == "2 1"
    (package.folder / "helper.py").write_text(FILES["helper.py"].replace("1", "2"))
    assert package.run(code)[0] == "3 0"


def test_the_public_path_finds_the_same_faces(data):
    code = (
        "import facedetect, sys; print(facedetect.detect(sys.argv[1]), 'classifiers.runtime.compiler' in sys.modules)"
    )
    command, environment = (
        [sys.executable, "-c", code, data / "astronaut.jpg"],
        os.environ | {"FACEDETECT_PUBLIC_NUMBA": "1"},
    )
    faces = facedetect.detect(data / "astronaut.jpg")
    assert faces and subprocess.check_output(command, env=environment, text=True) == f"{faces} False\n"


def test_only_the_runtime_touches_numba():
    root = Path(classifiers.__file__).parents[1]
    files = [path for name in ("classifiers", "facedetect") for path in (root / name).rglob("*.py")]
    users = [
        path for path in files if re.search(r"^\s*(from|import) (numba|llvmlite)\b", path.read_text("utf-8"), re.M)
    ]
    assert {path.parent for path in users} == {root / "classifiers" / "runtime"}
    assert fence.numba_version() == numba.__version__

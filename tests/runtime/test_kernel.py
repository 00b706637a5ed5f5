import os
import shutil
import subprocess
import sys
from pathlib import Path

import classifiers.runtime

HELPER = "from classifiers.runtime.kernel import inline\n@inline\ndef step(): return {}\n"
CALLER = (
    "from classifiers.runtime.kernel import kernel\nfrom .helper import step\n@kernel\ndef add(x): return x + step()\n"
)


def test_compiling_is_announced_once_and_happens_again_when_an_imported_kernel_changes(tmp_path):
    package = tmp_path / "classifiers"
    shutil.copytree(Path(classifiers.runtime.__file__).parent, package / "runtime")
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def run(step):
        (package / "helper.py").write_text(HELPER.format(step))
        command = [sys.executable, "-B", "-c", "from classifiers.caller import add; print(add(1), add(1.0))"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        return done.stdout.strip(), done.stderr.count("Compiling")

    assert [run(1), run(1), run(2)] == [("2 2.0", 1), ("2 2.0", 0), ("3 3.0", 1)]

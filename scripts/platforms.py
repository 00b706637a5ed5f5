#!/usr/bin/env python3
"""Run platform_checks.py on other platforms and versions, and compare its results with this machine's.

  lowest         the lowest versions that pyproject.toml allows
  public         this Python, using Numba only through its public interface
  numba-VERSION  that release of Numba
  arm            Linux on aarch64, under QEMU
  windows        Windows, under Wine (it also needs micromamba)

Run it as root on Debian 12 for x86-64, with facedetect's dependencies installed. All that it fetches stays in --work.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
REQUIREMENTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
CHECKS = ["detector", "cascade", "training", "files"]


def call(*command: object, **options: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL, **options)


def install_wheels(site: Path, requirements: list[str], *options: str) -> None:
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", "--only-binary=:all:"
    call(*pip, "--upgrade", "--target", site, *options, *requirements)


def unpack_debian(folder: Path, architecture: str, *packages: str) -> Path:
    """The root of a file system with these packages and all that they depend on. Nothing is installed."""
    for name in "lists/partial", "archives/partial":
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    settings = {
        "Dir::State::Lists": folder / "lists",
        "Dir::State::status": folder / "status",
        "Dir::Cache": folder,
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Sandbox::User": "root",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    call(*apt, "update")
    call(*apt, "install", "--yes", "--download-only", "--no-install-recommends", *packages)
    for package in folder.glob("archives/*.deb"):
        call("dpkg", "--extract", package, folder / "root")
    return folder / "root"


# Each of these fills a folder, and returns the words of a command that runs the platform's Python.


def with_versions(folder: Path, requirements: list[str]) -> list[object]:
    install_wheels(folder / "site", requirements)
    return ["env", f"PYTHONPATH={folder / 'site'}", sys.executable, "-S"]  # none of this Python's own packages


def arm(folder: Path) -> list[object]:
    root = unpack_debian(folder / "system", "arm64", "python3.11", "libstdc++6")
    qemu = unpack_debian(folder / "qemu", "amd64", "qemu-user-static") / "usr/bin/qemu-aarch64-static"
    tags = [f"--platform=manylinux{version}_aarch64" for version in ("_2_28", "_2_27", "2014")]
    install_wheels(folder / "site", REQUIREMENTS, "--python-version=3.11", *tags)
    environment = f"PYTHONHOME={root / 'usr'}", f"PYTHONPATH={folder / 'site'}"
    return ["env", *environment, qemu, "-cpu", "cortex-a72", "-L", root, root / "usr/bin/python3.11"]


def windows(folder: Path) -> list[object]:
    python = folder / "python"
    conda = "--platform=win-64", "--channel=conda-forge", "--override-channels", "python=3.12"
    call("micromamba", "create", "--yes", "--quiet", "--root-prefix", folder / "conda", "--prefix", python, *conda)
    (python / "DLLs/_wmi.pyd").unlink()  # it calls a function that Wine 8 lacks
    install_wheels(
        python / "Lib/site-packages", [*REQUIREMENTS, "colorama"], "--python-version=3.12", "--platform=win_amd64"
    )
    root = unpack_debian(folder / "wine", "amd64", "wine64")
    programs, libraries = root / "usr/lib/wine", root / "usr/lib/x86_64-linux-gnu"
    shutil.copy(programs / "wineserver64", programs / "wineserver")  # as installing the packages would do
    shutil.copy(root / "usr/x86_64-w64-mingw32/lib/zlib1.dll", libraries / "wine/x86_64-windows")
    environment = {
        "LC_ALL": "C.UTF-8",
        "LD_LIBRARY_PATH": libraries,
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",  # no .NET or browser, and Python's own C library
        "WINELOADER": programs / "wine64",
        "WINEPATH": f"Z:{python / 'Library/bin'}",
        "WINEPREFIX": folder / "prefix",
    }
    return [
        "env",
        *(f"{name}={value}" for name, value in environment.items()),
        programs / "wine64",
        python / "python.exe",
    ]


def python_of(target: str, work: Path) -> list[str]:
    """The command for a target's Python, which is set up unless an earlier run has done so."""
    folder = work / target
    launcher = folder / "python.sh"
    if not launcher.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if target == "lowest":
            words = with_versions(folder, [requirement.replace(">=", "==") for requirement in REQUIREMENTS])
        elif target == "public":
            words = ["env", "FACEDETECT_PUBLIC_NUMBA=1", sys.executable]
        elif target.startswith("numba-"):
            words = with_versions(folder, [*REQUIREMENTS, target.replace("-", "==", 1)])
        else:
            words = {"arm": arm, "windows": windows}[target](folder)
        launcher.write_text(f'exec {shlex.join(map(str, words))} "$@"\n')
    return ["sh", str(launcher)]


def run_checks(python: list[str], checks: list[str]) -> dict:
    """Wine needs pipes for all three standard streams."""
    ran = subprocess.run([*python, ROOT / "scripts/platform_checks.py", *checks], input=b"", capture_output=True)
    if ran.returncode:
        raise SystemExit(ran.stderr.decode(errors="replace"))
    return json.loads(ran.stdout)


def compare(target: str, results: dict, expected: dict) -> None:
    """A cascade's boxes must be equal. The detector's may be a pixel out, since JPEG decoders and rounding differ."""
    for name, tolerance in ("detector", 1), ("cascade", 0):
        for ours, theirs in zip(expected.get(name, []), results.get(name, []), strict=name in results):
            if np.shape(ours) != np.shape(theirs) or not np.allclose(ours, theirs, rtol=0, atol=tolerance):
                raise SystemExit(f"{target}: the {name} finds {theirs}, but here it finds {ours}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="+", metavar="TARGET")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=CHECKS, help="the checks to run (default: all)")
    parser.add_argument("--work", type=Path, default=ROOT / "build/platforms", help="default: build/platforms")
    args = parser.parse_args()
    for target in args.targets:
        if target not in ("lowest", "public", "arm", "windows") and not target.startswith("numba-"):
            parser.error(f"there is no target {target}")

    os.environ.pop("PYTHONPATH", None)
    expected = run_checks([sys.executable], CHECKS[:2])["results"]
    for target in args.targets:
        start, python = time.monotonic(), python_of(target, args.work.resolve())
        cold = run_checks(python, args.only)
        warm = run_checks(python, ["detector"])  # now from the cache, by the other way of running a kernel
        for report in cold, warm:
            compare(target, report["results"], expected)
        if target.startswith("numba-") and warm["imported_numba"]:
            raise SystemExit(f"{target}: a warm run imports Numba; is this release in classifiers/runtime/fence.py?")
        print(
            f"{target} ({cold['system']}): {', '.join(args.only)} passed in {time.monotonic() - start:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()

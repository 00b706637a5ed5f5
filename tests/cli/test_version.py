import pkgutil
import tomllib
from pathlib import Path

import pytest

import facedetect

COMMANDS = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["scripts"]


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_tells_the_version(name, capsys):
    assert pkgutil.resolve_name(COMMANDS[name])(["--version"]) == 0
    assert capsys.readouterr().out == f"facedetect {facedetect.__version__}\n"


def test_after_two_dashes_it_is_a_file(cli):
    ran = cli("--", "--version")
    assert ran.status == 1 and "--version: No such file" in ran.err

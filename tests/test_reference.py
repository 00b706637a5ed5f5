"""The API reference, which mkdocs.yml lists, holds every public name, and each has a full docstring."""

import inspect
import pkgutil
import re
from pathlib import Path

import pytest
import yaml

import classifiers
import facedetect

ROOT = Path(__file__).resolve().parent.parent
PAGES = yaml.safe_load((ROOT / "mkdocs.yml").read_text("utf-8"))["extra"]["reference"]
NAMES = [name for page in PAGES.values() for name in page["names"]]


def test_it_holds_what_the_packages_export_and_the_docs_import():
    public = {f"{package.__name__}.{name}" for package in (facedetect, classifiers) for name in package.__all__}
    docs = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    for module, names in re.findall(r"^from ((?:facedetect|classifiers)\S*) import (.*)", docs, re.MULTILINE):
        public.update(f"{module}.{name}" for name in names.split(", "))
    assert public - set(NAMES) == {"facedetect.__version__"}


@pytest.mark.parametrize("name", NAMES)
def test_a_docstring_and_for_a_function_its_parameters_and_an_example(name):
    thing = pkgutil.resolve_name(name)
    assert thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}(")  # which a dataclass makes up
    if inspect.isfunction(thing):
        section = inspect.getdoc(thing).partition("Parameters\n---")[2].partition("\n\n")[0]
        listed = re.findall(r"\w+", " ".join(re.findall(r"^[\w*][^:\n]*", section, re.MULTILINE)))
        assert sorted(listed) == sorted(inspect.signature(thing).parameters)
        assert ">>> " in thing.__doc__

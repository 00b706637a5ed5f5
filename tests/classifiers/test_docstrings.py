"""The examples in the docstrings run, and give what they show."""

import doctest
import importlib
import pkgutil

import pytest

import classifiers

MODULES = [found.name for found in pkgutil.iter_modules(classifiers.__path__, "classifiers.") if not found.ispkg]


@pytest.mark.parametrize("name", [*MODULES, "classifiers.support.base", "classifiers.support.linear"])
def test_examples(name):
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("name", [name for name in classifiers.__all__ if hasattr(getattr(classifiers, name), "fit")])
def test_each_model_names_its_parameters_its_paper_and_an_example(name):
    kind = getattr(classifiers, name)
    parts = "Parameters", "References", ">>>", *kind().get_params().keys() - {"class_weight"}
    assert [part for part in parts if part not in kind.__doc__] == []

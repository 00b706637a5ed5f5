"""A hook for MkDocs, which adds the pages that docs/ does not hold: the API reference, and files from outside it.

Links are written for the repository, so that they work on GitHub. Here each is turned to the page of its file.
"""

import posixpath
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parent.parent
OUTSIDE = "README.md", "CHANGELOG.md", "examples/**/*.py", "data/*.toml", "data/README.md"
LANGUAGES = {".py": "python", ".toml": "toml"}
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[#)])")
SHARED_ENTRY = re.compile(r"^(?P<names>\w+(, \w+)+)(?P<rest>( : .*)?$(\n    .*)*)", re.MULTILINE)


def page_of(path):
    """The place in the site of a file of the repository."""
    if path == "README.md":
        return "index.md"
    return f"{path}.md" if Path(path).suffix in LANGUAGES else path.removeprefix("docs/")


def relinked(text, path):
    """The text of the file at `path`, with its links leading to pages."""

    def relink(match):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), match[0]))
        return posixpath.relpath(page_of(target), posixpath.dirname(page_of(path)) or ".")

    return LINK.sub(relink, text)


def on_files(files, config):
    for page in files.documentation_pages():
        page.content_string = relinked(page.content_string, f"docs/{page.src_uri}")
    for file in (file for pattern in OUTSIDE for file in sorted(ROOT.glob(pattern))):
        path, text = file.relative_to(ROOT).as_posix(), file.read_text("utf-8")
        language = LANGUAGES.get(file.suffix)
        content = f"# {path}\n\n```{language}\n{text}```\n" if language else relinked(text, path)
        files.append(File.generated(config, page_of(path), content=content))
    for path, page in config.extra["reference"].items():
        content = "\n\n".join([f"# {page['title']}", *(f"::: {name}" for name in page["names"])])
        files.append(File.generated(config, path, content=content))
    return files


class ModelsAreDataclasses(griffe.Extension):
    """The reference is read from the source, which does not show that `@model` makes a constructor of the fields."""

    def on_class_instance(self, *, cls, **_):
        if any(decorator.callable_path == "classifiers.support.base.model" for decorator in cls.decorators):
            cls.decorators.append(griffe.Decorator(griffe.ExprName("dataclasses.dataclass"), lineno=0, endlineno=0))


class OneParameterALine(griffe.Extension):
    """Parameters that a docstring lists together would all be shown with the type and the default of the first."""

    def on_instance(self, *, obj, **_):
        def apart(match):
            return "\n".join(name + match["rest"] for name in match["names"].split(", "))

        if obj.docstring:
            obj.docstring.value = SHARED_ENTRY.sub(apart, obj.docstring.value)

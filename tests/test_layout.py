"""The package's imports point one way, and each of its names has one meaning."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import streamkws

ROOT = Path(streamkws.__file__).parent
# A part may import only from those before it.
ORDER = """
    errors arrays blas files jit progress keyword detection
    text audio acoustic search confidence model verifier pipeline adaptation
    stream spotter channels __init__
    settings profiles client daemon corpora training tools cli __main__
"""


def module_of(parts):
    path = ROOT.joinpath(*parts)
    return next((each for each in (path.with_suffix(".py"), path / "__init__.py") if each.is_file()), None)


def imports(path):
    """The package's files that this one imports anywhere, for type checking too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "streamkws":
            parts = node.module.split(".")[1:]
            yield from (module_of([*parts, name.name]) or module_of(parts) for name in node.names)


GRAPH = {path: set(imports(path)) - {path} for path in ROOT.rglob("*.py")}


def test_no_folder_imports_from_a_later_one():
    def rank(path):
        return ORDER.split().index(path.relative_to(ROOT).parts[0].removesuffix(".py"))

    assert [(path, other) for path in GRAPH for other in GRAPH[path] if rank(other) > rank(path)] == []


def test_no_modules_import_each_other():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(GRAPH)


def test_no_two_public_classes_share_a_name():
    texts = (path.read_text(encoding="utf-8") for path in GRAPH)
    names = Counter(name for text in texts for name in re.findall(r"(?m)^class ([A-Z]\w*)", text))
    assert [name for name, count in names.items() if count > 1] == []

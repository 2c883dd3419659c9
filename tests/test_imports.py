"""The rules on `paddle` that import-linter, which keeps its floors, cannot state."""

import graphlib
import re
from pathlib import Path

import pytest

import paddle
from yuloh.core.tensor import FIELDS


def test_no_module_of_paddle_imports_itself_by_way_of_others():
    grimp = pytest.importorskip("grimp", reason="Wine lacks a library that grimp needs", exc_type=ImportError)
    graph = grimp.build_graph("paddle", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert "paddle.tensor.math" in graphlib.TopologicalSorter(imports).static_order()


def test_paddle_reaches_into_no_field_of_a_tensor():
    """Use `x.spec`, `x.is_symbolic`, and the functions of `yuloh.core.tensor`, `tape`, `backward` and `views`."""
    fields = FIELDS - {"_index"} | {"_has_sparse_grad"}  # a place has an `_index` of its own
    reach = re.compile(rf"""(\.|attr\([^,]+, ")({"|".join(fields)})\b""")
    found = [
        f"{path}:{number}"
        for path in Path(paddle.__file__).parent.rglob("*.py")
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
        if reach.search(line)
    ]
    assert not found

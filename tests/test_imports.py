"""import-linter keeps the floors. Within a floor, modules may import each other, but never in a circle."""

import graphlib

import grimp


def test_no_module_of_paddle_imports_itself_by_way_of_others():
    graph = grimp.build_graph("paddle", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert "paddle.tensor.math" in graphlib.TopologicalSorter(imports).static_order()

import pytest

from yuloh.graph import inspection


@pytest.fixture(autouse=True)
def _verified_stages(request):
    """The tests of the compiler check what each of its stages makes."""
    is_checked = not {"graph", "compiler", "grid"}.isdisjoint(request.path.parts[-3:])
    with inspection.listening(inspection.verify_stage if is_checked else lambda stage, product: None):
        yield

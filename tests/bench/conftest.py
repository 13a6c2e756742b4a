import pytest


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The output folder of the tiny recipe, run in this process with no interruption."""
    from tests.bench.helpers import search

    folder = tmp_path_factory.mktemp("reference")
    search(folder)
    return folder / "out"

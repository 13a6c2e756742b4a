import pytest


@pytest.fixture
def data(tmp_path, monkeypatch):
    """An empty AUCRAFT_DATA, beside an empty cache."""
    monkeypatch.setenv("AUCRAFT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("AUCRAFT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"

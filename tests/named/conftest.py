from urllib.parse import urlsplit

import pooch
import pytest


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    """Fail, before any connection is made, a test that would reach for a real download address."""
    retrieve = pooch.retrieve

    def guarded(url, *arguments, **options):
        if urlsplit(url).hostname != "127.0.0.1":
            pytest.fail(f"a test tried to download {url}")
        return retrieve(url, *arguments, **options)

    monkeypatch.setattr(pooch, "retrieve", guarded)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def data(tmp_path, monkeypatch):
    """An empty AUCRAFT_DATA, beside an empty cache."""
    monkeypatch.setenv("AUCRAFT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("AUCRAFT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"

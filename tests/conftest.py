import os
from pathlib import Path
from urllib.parse import urlsplit

import pooch
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUCRAFT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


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


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("AUCRAFT_DATA")
    if not folder:
        pytest.skip("needs the real data sets: set AUCRAFT_DATA")
    return Path(folder).resolve()

import pytest

from tests.golden.lab import Lab


@pytest.fixture(scope="session")
def old_store(tmp_path_factory):
    """One store for all restored homes, so that each design is built once."""
    return tmp_path_factory.mktemp("old store")


@pytest.fixture
def lab(tmp_path, old_store, monkeypatch):
    """The old home as the release left it, which `farm.api` opens too."""
    restored = Lab(tmp_path, old_store)
    for variable, value in restored.environment.items():
        monkeypatch.setenv(variable, value)
    monkeypatch.chdir(restored.files)
    return restored

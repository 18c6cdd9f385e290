import pytest

from support.workbench import build


@pytest.fixture(scope="session")
def benches(tmp_path_factory):
    return {branch: build(tmp_path_factory.mktemp(branch), branch) for branch in ("main", "work")}


def entered(box, monkeypatch):
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    return box


@pytest.fixture
def bench(benches, monkeypatch):
    """On a work branch. It is shared, so no test may change it."""
    return entered(benches["work"], monkeypatch)


@pytest.fixture
def on_main(benches, monkeypatch):
    return entered(benches["main"], monkeypatch)

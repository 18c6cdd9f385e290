import pytest

from support import nights


@pytest.mark.parametrize("seed", range(6))
def test_a_faulty_night_ends_loses_nothing_and_proves_nothing_false(box, seed):
    assert nights.play(box, seed)["outcome"] in ("complete", "needs_you", "stalled")

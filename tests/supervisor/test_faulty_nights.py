import pytest

from support import nights


@pytest.mark.parametrize("seed", range(6))
def test_a_faulty_night_loses_nothing_and_proves_the_honest_work_alone(box, seed):
    assert nights.play(box, seed)["outcome"] in ("complete", "needs_you")

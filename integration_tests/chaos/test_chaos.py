"""A few short seeds, and proof that the audit can fail. `python -m integration_tests.chaos` is the long run."""

import sys

import pytest

from integration_tests.chaos.audit import Violation
from integration_tests.chaos.plan import Fault, Kind, Moment
from integration_tests.chaos.world import open_world

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap another process's files")


@pytest.mark.parametrize("seed", [4, 25])
def test_one_clean_sync_makes_up_for_any_faults(seed):
    with open_world(seed) as world:
        world.suffer()
        world.suffer()
        world.sync()

    assert world.struck and world.echoes


def test_a_state_that_is_echoed_early_is_caught():
    with open_world(0, echoes_early=True) as world:
        world.upstream.change()

        with pytest.raises(Violation, match="An echoed state of `events` is ahead of the stored rows"):
            world.sync([Fault(Kind.KILL_DESTINATION, "amplitude", Moment.ROWS, 0)])

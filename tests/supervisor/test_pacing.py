"""The rules for waiting and backing off, on a clock that the test owns."""

import sys

import pytest

from agentguard.orchestrator.checks.runner import Runner
from agentguard.orchestrator.hosts import HOSTS
from agentguard.orchestrator.hosts.driver import Ending
from agentguard.orchestrator.supervisor.host_pool import HostPool, ReadyHost
from agentguard.orchestrator.supervisor.inbox import Inbox
from agentguard.orchestrator.supervisor.night import Clock, Night
from agentguard.orchestrator.supervisor.pacing import Again, Finish, Pacing
from agentguard.orchestrator.supervisor.progress import Display
from agentguard.orchestrator.supervisor.whole_list import WholeList
from agentguard.orchestrator.workspace.checkout import Checkout
from agentguard.state.project import Project
from agentguard.state.sessions import store

NOW = 1_800_000_000.0


def steps(*kinds, closed=None):
    pacing = Pacing(0)
    closed = closed or [0] * len(kinds)
    endings = (Ending(kind, "why", NOW + 100) for kind in kinds)
    return [pacing.after(ending, count, NOW) for ending, count in zip(endings, closed, strict=True)]


def test_an_outage_backs_off_from_two_seconds_to_a_cap_and_is_given_up_at_last():
    *waits, last = steps(*["outage"] * 21)
    assert [each.seconds for each in waits] == [2, 4, 8, 16, 32, 64, 128, 256, *[300] * 12]
    assert last.outcome == "failed"


def test_progress_starts_the_backoff_afresh():
    assert [each.seconds for each in steps(*["crash"] * 3, closed=[0, 0, 1])] == [2, 4, 2]


def test_three_fruitless_launches_stall_and_waiting_does_not_count():
    found = steps("quit", "limit", "limit", "crash", "outage", "limit", "lost")
    assert [type(each) for each in found] == [Again] * 6 + [Finish]
    assert found[-1].outcome == "stalled"


def test_reopening_and_closing_the_same_task_is_no_progress():
    assert steps(*["quit"] * 4, closed=[1, 0, 1, 1])[-1].outcome == "stalled"


def test_what_ends_a_run_at_once():
    assert steps("fatal") == [Finish("failed", "The host cannot go on: why")]
    assert steps("budget") == [Finish("budget")]


def test_a_lost_conversation_is_replaced():
    assert steps("lost")[0].new_conversation


@pytest.mark.parametrize(("resets_at", "seconds"), [(NOW + 9000, 9005), (None, 65), (NOW - 9, 2)])
def test_a_limit_is_waited_out(resets_at, seconds):
    assert Pacing(0).after(Ending("limit", "", resets_at), 0, NOW).seconds == seconds


class Waiting:
    """A real supervisor on a real session, whose launches hit a limit and then a bad key."""

    def __init__(self, box, deadline=None, jump=0):
        box.start()
        project, self.now, self.jump, self.launched = Project(str(box.root)), NOW, jump, []
        with store.transaction(project, box.status()["id"]) as session:
            session.headless, session.deadline = True, deadline
        driver = HOSTS["codex"].driver(box.root, [])
        driver.command = lambda *_: ["-c", ""]
        driver.ending = self.ending
        clock = Clock(lambda: self.now, self.sleep)
        pool = HostPool([ReadyHost("claude", sys.executable, driver)])
        night = Night(project, session.id, pool, Display(), clock)
        inbox = Inbox(night, Checkout(Runner(project, session.id, print, {})), str(box.base / "in"))
        self.outcome = WholeList(night, inbox).converse().outcome

    def ending(self, *_):
        self.launched.append(self.now - NOW)
        return Ending("limit", "", NOW + 3600) if len(self.launched) == 1 else Ending("fatal")

    def sleep(self, seconds):
        self.now, self.jump = self.now + seconds + self.jump, 0


def test_the_supervisor_resumes_once_just_after_the_reset(box):
    assert Waiting(box).launched == [0, 3605]


def test_a_machine_that_slept_through_the_reset_does_not_wait_again(box):
    assert Waiting(box, jump=7200).launched == [0, 7200.25]


def test_a_reset_past_the_deadline_ends_the_run_without_a_wait(box):
    waiting = Waiting(box, deadline=NOW + 600)
    assert (waiting.outcome, waiting.now) == ("deadline", NOW)

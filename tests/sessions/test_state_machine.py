"""Any order of commands and hook events, from several conversations."""

import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from agentguard.hooks import entry, protocol
from agentguard.orchestrator.acceptance import requests
from agentguard.orchestrator.acceptance.hand_in import Request
from agentguard.orchestrator.checks.runner import Runner
from agentguard.orchestrator.sessions import controls, starting
from agentguard.orchestrator.sessions.finding import Caller
from agentguard.orchestrator.workspace.checkout import Checkout
from agentguard.state.errors import AgentguardError
from agentguard.state.project import Project
from agentguard.state.sessions import store

CONVERSATIONS = st.sampled_from(["first", "second", "third"])
TASK_IDS = st.sampled_from(["1", "b", "3"])
GUARDS = st.sampled_from(["once", "progress"])
PICK = st.integers(0, 2)
MOST_BLOCKS = {"once": 1, "progress": 3}


class Night(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.root = Path(self.folder.name).resolve()
        self.project = Project(str(self.root))
        self.acknowledged = {}  # (session, task): status
        self.ended = {}

    def teardown(self):
        self.folder.cleanup()

    def sessions(self):
        return [store.load(self.project, each) for each in self.project.session_ids()]

    def picked(self, pick):
        ids = self.project.session_ids()
        return ids[-1 - pick % len(ids)]

    def hook(self, conversation, event, **fields):
        payload = {"session_id": conversation, "cwd": str(self.root), "hook_event_name": event}
        stdin = io.BytesIO(json.dumps(payload | fields).encode())
        answer = entry.respond(protocol.dialect("claude"), stdin) or {}
        assert "not working" not in answer.get("systemMessage", "")
        return answer

    @initialize(guard=GUARDS, owner=st.none() | CONVERSATIONS)
    def first_start(self, guard, owner):
        self.start("a.yaml", guard, owner, restart=False)

    @rule(
        file=st.sampled_from(["a.yaml", "b.yaml"]),
        guard=GUARDS,
        owner=st.none() | CONVERSATIONS,
        restart=st.booleans(),
    )
    def start(self, file, guard, owner, restart):
        (self.root / file).write_text("[one, {id: b, title: two}, {title: three, needs: [b]}]")
        plan = starting.read_plan(self.project, self.root / file, None, Caller())
        with suppress(AgentguardError):
            starting.start(
                self.project, plan, starting.Options("claude", guard, restart=restart, owner=owner)
            )

    def is_granted(self, session_id, verb, task, text=None):
        runner = Runner(self.project, session_id, lambda _: None, {})
        request = Request(verb, task, str(self.root), "agent", text)
        return requests.answer(Checkout(runner), runner, request, lambda: True).code == 0

    @rule(pick=PICK, tasks=st.lists(TASK_IDS, min_size=1, max_size=4))
    def close(self, pick, tasks):
        for task in tasks:
            session = store.load(self.project, self.picked(pick))
            is_ready = session.state != "ended" and (
                task != "3" or session.task("b").status == "done"
            )
            is_due = is_ready or session.task(task).status == "done"
            assert self.is_granted(session.id, "done", task) == is_due
            if is_due:
                self.acknowledged[session.id, task] = "done"

    @rule(pick=PICK, task=TASK_IDS, status=st.sampled_from(["blocked", "open"]))
    def edit(self, pick, task, status):
        session = store.load(self.project, self.picked(pick))
        is_due = session.state != "ended" and (session.task(task).status, status) != (
            "done",
            "blocked",
        )
        verb = "reopen" if status == "open" else "block"
        assert self.is_granted(session.id, verb, task, "why") == is_due
        if is_due:
            self.acknowledged[session.id, task] = status

    @rule(pick=PICK, control=st.sampled_from([controls.pause, controls.resume, controls.end]))
    def steer(self, pick, control):
        with suppress(AgentguardError):
            control(self.project, self.picked(pick))

    @rule(pick=PICK, conversation=st.none() | CONVERSATIONS, reload=st.booleans())
    def attach_or_reload(self, pick, conversation, reload):
        with suppress(AgentguardError):
            if reload:
                starting.reload(self.project, self.picked(pick), Caller())
            else:
                controls.attach(self.project, self.picked(pick), Caller("claude", conversation))

    @rule(
        conversation=CONVERSATIONS,
        source=st.sampled_from(["startup", "resume", "compact", "clear"]),
    )
    def conversation_starts(self, conversation, source):
        answer = self.hook(conversation, "SessionStart", source=source)
        assert "hookSpecificOutput" not in answer or any(
            each.worker_for(conversation) for each in self.sessions()
        )

    @rule(conversation=CONVERSATIONS, reason=st.sampled_from(["clear", "other", None]))
    def prompt_or_end(self, conversation, reason):
        self.hook(
            conversation, "SessionEnd" if reason else "UserPromptSubmit", reason=reason, prompt="Go"
        )

    @rule(conversation=CONVERSATIONS, flags=st.lists(st.booleans(), min_size=1, max_size=5))
    def stops(self, conversation, flags):
        owned = [
            each
            for each in self.sessions()
            if each.worker_for(conversation) and each.state == "running"
        ]
        has_worked = any(
            each.worker_for(conversation) and each.all_done for each in self.sessions()
        )
        in_a_row = 0
        for flag in flags:
            answer = self.hook(conversation, "Stop", stop_hook_active=flag)
            is_told_of_wrap_up = has_worked and list(answer) == ["systemMessage"]
            assert owned or is_told_of_wrap_up or not answer, "a bystander was held"
            in_a_row = in_a_row + 1 if "decision" in answer else 0
            assert not in_a_row or in_a_row <= MOST_BLOCKS[owned[0].loop_guard]

    @invariant()
    def the_records_hold(self):
        sessions = {each.id: each for each in self.sessions()}
        for (session_id, task), status in self.acknowledged.items():
            assert sessions[session_id].task(task).status == status
        for each in sessions.values():
            assert (each.outcome == "complete") == each.all_done
            assert (each.id in self.project.live_ids()) == (each.state != "ended")
            if each.state == "ended" or each.id in self.ended:
                assert self.ended.setdefault(each.id, (each.state, each.outcome)) == (
                    each.state,
                    each.outcome,
                )
        owners = [
            name
            for each in sessions.values()
            if each.state != "ended"
            for worker in each.workers
            for name in worker.conversations
        ]
        assert len(owners) == len(set(owners))


TestNight = Night.TestCase
TestNight.settings = settings(max_examples=40, stateful_step_count=30)

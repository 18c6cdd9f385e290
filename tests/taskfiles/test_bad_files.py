import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentguard.orchestrator.taskfiles import read_task_file
from agentguard.state.errors import AgentguardError

SAMPLES = [path.read_text() for path in sorted((Path(__file__).parent / "samples").iterdir())]
LAUGHS = "a0: &a0 [ha, ha]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
PAST_A_LIMIT = {
    "bytes": ("- " + "a" * 10 * 1024 * 1024, "10 MiB"),
    "aliased bytes": (f"- &a {'a' * 1024 * 1024}\n" + "- *a\n" * 10, "10 MiB"),
    "billion laughs": (LAUGHS + "tasks: *a11", "limit"),
    "YAML tasks": ("- &a a\n" + "- *a\n" * 10_000, "list:10001: the list goes past the limit"),
    "Markdown tasks": ("- [ ] a\n" * 10_001, "list:10001: the list goes past the limit"),
    "headings": ("## a\n" * 40_010, "past the limit of 40,000 headings"),
    "lines": ("## a\n" * 300_000, "past the limit of 250,000 lines"),
    "bullets": ("* a\n" * 10_001, "list:10001: the list goes past the limit"),
    "YAML nesting": ("[" * 200_000, "50 levels"),
    "JSON nesting": ('{"a":' * 200_000, "50 levels"),
    "Markdown nesting": ("- " * 60 + "[ ] a", "50 levels"),
    "aliased nesting": (
        "- &a0 a\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(2000)),
        "50 levels",
    ),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_limits(refusal, case):
    text, limit = PAST_A_LIMIT[case]
    assert limit in refusal(text)


def test_a_chain_of_the_most_tasks_is_read(read):
    text = "".join(f"- {{title: t, needs: {n + 1}}}\n" for n in range(1, 10_000)) + "- last"
    assert len(read(text).task_list.tasks) == 10_000


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("utf-16-le", 2), ("cp949", 2)])
def test_other_encodings_are_named(refusal, encoding, line):
    assert refusal("- a\n- 글\n".encode(encoding)).startswith(f"list:{line}: this is not UTF-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```yaml\n- a\n```", "Markdown fence"),
        ('{\n  // mine\n  "tasks": ["a"]}', "no comments"),
        ('{"tasks": ["a",\n]}', "trailing commas"),
        ("goal:\xa0Ship\ntasks: [a]", "no-break space"),
    ],
)
def test_what_pasting_leaves_behind_is_named(refusal, text, cause):
    assert cause in refusal(text)


def test_hangul_and_spaces():
    path = Path("할 일 목록.yaml")
    path.write_text("- {id: 파서, title: 파서 고치기}", encoding="utf-8")
    (task,) = read_task_file(path).task_list.tasks
    assert (task.id, task.title) == ("파서", "파서 고치기")


@pytest.mark.parametrize(
    ("make", "cause"),
    [(str, "No such file"), (os.mkdir, "a folder"), (os.mkfifo, "not a regular file")],
)
def test_what_is_no_file(make, cause):
    make("list")
    with pytest.raises(AgentguardError, match=f"^list: .*{cause}"):
        read_task_file(Path("list"))


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(SAMPLES),
    st.integers(0, 700),
    st.integers(0, 20),
    st.text("[]{}:,-#&*!|>\"'`\\ \n\tx1", max_size=4),
)
def test_a_damaged_file_is_read_or_refused(read, sample, at, cut, inserted):
    at %= len(sample)
    try:
        tasks = read(sample[:at] + inserted + sample[at + cut :]).task_list.tasks
    except AgentguardError as error:
        assert str(error).startswith("list:")
    else:
        ids = {task.id for task in tasks}
        assert len(ids) == len(tasks) > 0
        assert all(task.title and ids.issuperset(task.needs) for task in tasks)

import pytest


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("- [ ] a\n* [ ] b\n+ [ ] c\n\n1. [ ] d\n2) [] e", "a|b|c|d|e"),
        ("- [ ] a\n-[ ] b\n- [ ]* c\n\n> - [ ] d", "a|b|c|d"),
        ("- [ ] a\n\t- [ ] nested", "a"),
        ("- Backend\n  - [ ] a\n  - [ ] b", "a|b"),
        ("tasks:\n  - [ ] a", "a"),
        ("- [ ] a\n  - [ ] nested\n- plain\n- [x](url)\n- [docs](url)\n- [1] note", "a"),
        ("```yaml\n- title: no\n- [ ] no\n```\n~~~\n- [ ] no\n~~~\n- [ ] a", "a"),
        ("<!--\n- [ ] no\n\n- [ ] no\n-->\n- [ ] a <!-- id: 7 -->", "a"),
        ("<details><summary>More</summary>\n- [ ] a\n</details>", "a"),
        ("---\ntitle: Plan\nverify: nothing\n---\n- [ ] a", "a"),
        ("- [ ] a long\n  title\n  Then a sentence.", "a long title"),
        ("- [ ] Fix: `a` #12\n- [ ] [Docs](url) first", "Fix: `a` #12|[Docs](url) first"),
        ("- [ ] ~~a~~ (dropped)\n- [-] T01 ~~b~~\n- [ ] Use ~~c~~ d", "Use ~~c~~ d"),
    ],
)
def test_what_is_a_task(read, text, titles):
    found = read(text)
    assert found.format_name == "Markdown checklist"
    assert [task.title for task in found.task_list.tasks] == titles.split("|")
    assert not any(remark.startswith("Warning") for remark in found.remarks)


def test_marks(read):
    tasks = read("".join(f"- [{mark}] a\n" for mark in "xX -~/")).task_list.tasks
    assert [task.status for task in tasks] == ["done"] * 2 + ["open"] * 4


def test_context_and_nested_items_are_details(read):
    text = "# A\n## Old\n### Older\n## B\n- C\n  - [ ] t\n    - [x] d\n      - e\n"
    assert read(text).task_list.tasks[0].details == "Section: A > B > C\n\n- [x] d\n  - e"


@pytest.mark.parametrize(
    ("typed", "task_id", "title"),
    [
        ("T018 [P] Do it", "T018", "[P] Do it"),
        ("**T018** Do it", "T018", "Do it"),
        ("**T018: Do it**", "T018", "**Do it**"),
        ("[T018a] - Do it", "T018a", "Do it"),
        ("US-001: Do it", "US-001", "Do it"),
        ("**API-7**: Do it", "API-7", "Do it"),
        *((text, None, text) for text in ("S3 uploads", "UTF-8 names", "P1: Do", "5 verbs", "T1")),
    ],
)
def test_leading_ids(read, typed, task_id, title):
    (task,) = read(f"- [ ] {typed}").task_list.tasks
    assert (task.id, task.explicit_id, task.title) == (task_id or "1", bool(task_id), title)


@pytest.mark.parametrize(
    ("nested", "check"),
    [
        ("- Verify: make test", "make test"),
        ("- **Verify:** `make test`.", "make test"),
        ("- **verify**: **`make`**", "make"),
        ("- **Verify: `make`**", "make"),
        ("- [ ] Verify: run ``echo `date` ``", "echo `date`"),
        ("Verify: `make`", "make"),
        ("- Verify: `a` and `b || c`", "a && (\nb || c\n)"),
        ("- Verify: `a`\n  - Verify: `b`", "a && b"),
        ("- Verify:\n    - `a`\n    - `b`", "a && b"),
        ("- Verify:\n    ```sh\n    $ a\n    b\n    ```", "set -e\na\nb"),
        ("- Verify: `make` prints ok", "make"),
        ("- Verify: it never runs `make clean`", None),
        ("- Verify: The page loads", None),
        ("- Verify that `make` works", None),
        ("```\n  Verify: `make`\n  ```", None),
    ],
)
def test_checks(read, nested, check):
    first, second = read(f"- [ ] a\n  {nested}\n- [ ] Verify: `b`").task_list.tasks
    assert (first.title, first.verify, second.verify) == ("a", check, None)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("- Verify: `make`", "2: this check is not run"),
        ("  - Verify: the page loads", "2: this is no command"),
        ("  - Verify: `make` prints ok", "2: only the exit code is checked, not 'prints ok'"),
        ("- [-] b", "2: [-] is read as open"),
        ("- [ ]", "2: this checkbox has no text"),
        ("- [ ] T01 b\n- [ ] T01 c", "2: T01 starts several tasks"),
        ("```\n- [ ] b\n", "2: this fence or comment is never closed"),
        ("<!--\n- [ ] b", "2: this fence or comment is never closed"),
        ("# B\n    - [ ] b", "3: the checkboxes here are not a list"),
        ("\n**B**\n4. [ ] b", "3: the checkboxes here are not a list"),
    ],
)
def test_warnings(read, text, warning):
    (remark,) = read(f"- [ ] a\n{text}").remarks
    assert remark.startswith(f"Warning: list:{warning}")


def test_examples_alone_are_no_tasks(refusal):
    assert "no tasks" in refusal("# Plan\n```\n- [ ] example\n```\n")

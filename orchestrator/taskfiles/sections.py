"""Markdown in which a task is a whole section: plans made of headings, and one file for a task."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import median

from ...state.text import count, listed, one_line
from .lists import has_task_id
from .markdown import CHECKBOX, DONE_MARKS, MOST_HEADINGS, Block, Document, boxes_in, check_of
from .model import Draft, Edit, Item, Progress, Reading, Refusal, paragraphs, progress_of

_NUMBER = r"#?(?P<id>(?:[A-Z]{1,6}-?)?[0-9]{1,6}(?:[.-][0-9]{1,4}){0,3}[a-zA-Z]?|[A-Z](?=[:.]))"
_SERIAL = r"-?[0-9]{1,6}(?:[.-][0-9]{1,4}){0,3}[a-zA-Z]?"
_NOT_WORK = r"(?!(?:N?FR|ADR|AC|SC|REQ|RISK|DEC|CVE|RFC|UTF|SHA|ISO|OQ|Q|P|R|D|H|V)-?[0-9])"
# How a heading is labelled, from the surest sign of a task to the faintest.
_LABELS = {
    "task": rf"(?i:task|todo|tarea|tarefa|tâche|aufgabe|задача) {_NUMBER}",
    "task id": rf"(?P<id>(?i:task|t){_SERIAL})",
    "unnumbered task": r"(?i:task)(?P<id>)(?=:)",
    "story": rf"(?i:(?:user )?story|ticket|issue|bug|fix|(?:work )?item|feature) {_NUMBER}",
    "id": rf"{_NOT_WORK}(?P<id>US{_SERIAL}|[A-Z][A-Z0-9]{{1,9}}(?:-[A-Z]{{1,10}})?(?=-){_SERIAL})",
    "step": rf"(?i:step) {_NUMBER}",
    "number": rf"{_NOT_WORK}(?P<id>[A-Z]{{1,3}}{_SERIAL}|[0-9]{{1,3}}(?:(?:\.[0-9]+)+|(?=[.):])))",
    "phase": rf"(?i:phase|stage|milestone|part|chunk|PR) {_NUMBER}",
}
_PATTERNS = {
    kind: re.compile(rf"\[?{label}\]?(?:[:.)\uff1a]+\s*|\s+(?:[-\u2013\u2014|]+\s+)?|$)")
    for kind, label in _LABELS.items()
}
# Kinds that may be mixed in one plan. The first family that a file has gives its tasks.
_FAMILIES = (
    ("task", "task id", "unnumbered task", "box"),
    ("story", "id"),
    ("step",),
    ("number",),
    ("phase",),
)
_HOLDS_STEPS = re.compile(r"(?i)\b(?:tasks|steps|implementation|to.?do|changes)\b")
_SIGNS = re.compile(r"(?:- )?[^\w\[`~\"'(<@./]*")
_VERDICT = re.compile(
    r"\s*+(?:[✅✓✔☑]\ufe0f?(?: ?\(?[A-Za-z]+\)?)?|[(\[](?P<word>[\w' ]{4,12})[)\]]"
    r"|[-\u2013\u2014] (?P<shout>[A-Z]{4,12}))$"
)
_STATUS = re.compile(r"[-*>\s]*+(?i:status)[*_]*:[*_\s]*+(?P<value>[^|*\n]*[^|*\s])")
_DEPENDS = re.compile(r"[-*>\s]*+(?i:depends on|dependencies|blocked by|needs)[*_]*:[*_\s]*+(.*)")


@dataclass
class Section:
    heading: Block
    kind: str  # Of its label.
    id: str
    title: str  # Without the label.
    context: list[str]
    blocks: list[Block] = field(default_factory=list)


@dataclass
class Plan:
    sections: list[Section]
    is_the_work: bool  # False: the headings more likely group a list of tasks.


def find_plan(document: Document) -> Plan | None:
    for family in _FAMILIES:
        sections = _sections(document, family)
        if not sections and family in _FAMILIES[:2]:
            sections = _bold_sections(document, family)
        if len(sections) >= (1 if family in _FAMILIES[:2] else 2):
            return Plan(sections, _is_the_work(sections, document))
    return None


def is_titled_as_task(document: Document) -> bool:
    title = document.title
    return title is not None and _label(title.text)[0] in _FAMILIES[0]


def read_headings(document: Document, reading: Reading) -> Draft:
    plan = find_plan(document)
    sections = plan.sections if plan else _sections(document, ("",))
    if not sections:
        raise Refusal("there are no tasks: it has no heading below its title.", 1)
    uses = Counter(section.id for section in sections if section.id)
    repeated = [task_id for task_id, times in uses.items() if times > 1]
    if repeated:
        reading.notes.append(f"Ids are positions, because several headings have {repeated[0]}.")
    items: list[Item] = []
    earlier: set[str] = set()
    for section in sections:
        items.append(item := _item(section, document, reading))
        if repeated:
            item.title = _bare(section.heading.text)[0]
        elif section.id:
            item.id = section.id
            item.follows = [each for each in _dependencies(section.blocks) if each in earlier]
            earlier.add(section.id)
    _note_stray_boxes(sections, document, reading)
    _note_empty_groups(sections, document, reading)
    _warn_of_hidden_tasks(sections, document, reading)
    return Draft(items, _goal(document, sections[0]))


def _bold_sections(document: Document, family: tuple[str, ...]) -> list[Section]:
    """Where `**Task 1: Title**` stands in for a heading, again and again."""
    blocks: list[Block] = []
    for block in document.blocks:
        first, _, rest = block.text.partition("\n")
        heading = Block("heading", block.start, block.start + 1, "h7", first)
        if block.kind == "paragraph" and first.startswith("**") and _label(first)[0] in family:
            blocks += (heading, Block("paragraph", block.start + 1, block.end, text=rest))
        else:
            blocks.append(block)
    sections = _sections(document, family, blocks)
    return sections if len(sections) > 1 else []


def _sections(
    document: Document, family: tuple[str, ...], blocks: list[Block] | None = None
) -> list[Section]:
    """Those of the outermost headings with such a label."""
    sections: list[Section] = []
    above: list[Block] = []
    title, current = document.title, None
    for block in blocks or document.blocks:
        if block.kind == "heading":
            if current and block.tag <= current.heading.tag:
                current = None
            above = [*(each for each in above if each.tag < block.tag), block]
            if current is None and block is not title:
                kind, task_id, rest = _label(block.text)
                if kind in family:
                    context = [one_line(each.text) for each in above[:-1]]
                    sections.append(current := Section(block, kind, task_id, rest, context))
                    continue
        if current:
            current.blocks.append(block)
    return sections


@lru_cache(MOST_HEADINGS)
def _label(heading: str) -> tuple[str, str, str]:
    """The kind of its label, its id, and the rest. Each family of labels asks again."""
    text = _bare(heading)[0]
    for kind, pattern in _PATTERNS.items():
        if match := pattern.match(text):
            return kind, match["id"], text[match.end() :].strip() or text
    return "box" if _box_of(heading) else "", "", text


def _box_of(heading: str) -> re.Match[str] | None:
    return CHECKBOX.search(heading[:8]) if heading[:1] in "[-*" else None


def _bare(heading: str) -> tuple[str, Progress]:
    """Its words without emphasis and marks, and what those marks say."""
    text = " ".join(re.sub(r"\*\*|<!--[^<>]*-->|\{#[\w-]+\}", "", heading[:1000]).split())
    box = _box_of(heading)
    text = CHECKBOX.sub("", text, count=1) if box else text
    progress: Progress = "done" if box and box[1] in DONE_MARKS else "open"
    if (signs := _SIGNS.match(text)) and signs.end() < len(text):
        progress = "done" if DONE_MARKS.intersection(signs[0]) else progress
        text = text[signs.end() :]
    if verdict := _VERDICT.search(text):
        word = verdict["word"] or verdict["shout"]
        if (said := progress_of(word) if word else "done") != "open":
            text, progress = text[: verdict.start()], said
    if re.fullmatch(r"(?:[\w .-]{1,20}: )?~~.+~~.*", text) and progress == "open":
        progress = "left out"
    return text.replace("~~", ""), progress


def _is_the_work(sections: list[Section], document: Document) -> bool:
    kind = sections[0].kind
    inside = boxes_in([block for section in sections for block in section.blocks])
    everywhere = boxes_in(document.blocks)
    with_ids = sum(has_task_id(CHECKBOX.sub("", box.lead, count=1).strip()) for box in everywhere)
    if kind in _FAMILIES[0]:
        return bool(inside) or not with_ids
    if with_ids:
        return False
    if kind in _FAMILIES[1]:
        return len(sections) > 1 or len(inside) == len(everywhere)
    if inside:
        return False
    if kind == "step":
        return True
    only_lists = all(
        block.kind.endswith("_list") or block.kind in ("hr", "heading")
        for section in sections
        for block in section.blocks
    )
    is_announced = kind == "phase" or any(map(_HOLDS_STEPS.search, sections[0].context[-1:]))
    # `1. Backend` names a group of bullets. `1. Add a flag to the script` says what to do.
    say_what_to_do = kind == "number" and median(len(each.title.split()) for each in sections) > 3
    return is_announced and (bool(everywhere) or not only_lists or say_what_to_do)


def _item(section: Section, document: Document, reading: Reading) -> Item:
    heading, blocks = section.heading, section.blocks
    end = next((block.end for block in reversed(blocks) if block.kind != "hr"), heading.end)
    context = f"Section: {' > '.join(section.context)}" if section.context else ""
    item = section_item(section.title, heading.start, blocks, document, reading)
    item.details = paragraphs(context, document.text_of(heading.end, end).strip("\n").rstrip())
    if _box_of(heading.text):
        item.ticks += document.ticks(heading)
    if (said := _bare(heading.text)[1]) != "open":
        item.progress = said
    return item


def section_item(
    title: str, start: int, blocks: list[Block], document: Document, reading: Reading
) -> Item:
    """A task that is done when its `Status:` line says so, or all of its boxes are ticked."""
    boxes = boxes_in(blocks)
    item = Item(title, start + 1, ticks=[edit for box in boxes for edit in document.ticks(box)])
    item.verify = check_of(Block("section", start, start, children=blocks), reading, in_prose=True)
    if boxes and not item.ticks:
        item.progress = "done"
    for index in _opening_lines(blocks):
        if status := _STATUS.match(document.lines[index]):
            value, offset = status["value"], document.line_starts[index]
            said = _stated_progress(value)
            if said != "open":
                item.progress = said
            elif _is_open_status(value):
                start, end = status.span("value")
                item.ticks.append(Edit(offset + start, offset + end, done_like(value)))
            break
    return item


def _opening_lines(blocks: list[Block]) -> list[int]:
    """The lines of prose above any subheading, where a task's own fields stand."""
    lines: list[int] = []
    for block in blocks:
        if block.kind == "heading":
            break
        prose = (each for each in block.walk() if each.kind == "paragraph")
        lines += (line for each in prose for line in range(each.start, each.end))
    return lines


def _stated_progress(status: str) -> Progress:
    """A date or a remark may follow the word."""
    box = CHECKBOX.match(status)
    if status[0] in "✅✓✔" or (box and box[1] in DONE_MARKS):
        return "done"
    return progress_of(re.split(r"[(,;.0-9\u2013\u2014]| - | on | in ", status)[0])


def _is_open_status(value: str) -> bool:
    """`Status: 404` and a status with a remark are the user's text, and no mark."""
    words = r"to.?do|open|pending|planned|new|ready|backlog|not.started|in.progress|blocked|draft"
    return bool(re.fullmatch(rf"(?i)\W*(?:{words})\W*", value))


def done_like(status: str) -> str:
    return "DONE" if status.isupper() else "done" if status.islower() else "Done"


def _dependencies(blocks: list[Block]) -> list[str]:
    prose = (each.text for block in blocks for each in block.walk() if each.kind == "paragraph")
    for line in (line for text in prose for line in text.split("\n")):
        if (stated := _DEPENDS.match(line)) and not re.match(r"(?i)no|n/a", stated[1]):
            return re.findall(r"\w+(?:[.-]\w+)*", re.sub(r"\([^()]*\)", "", stated[1]))
    return []


def _note_stray_boxes(sections: list[Section], document: Document, reading: Reading) -> None:
    inside = {block.start for section in sections for block in section.blocks}
    heading, strays = "the top", Counter[str]()
    for block in document.blocks:
        if block.kind == "heading":
            heading = repr(one_line(block.text, 60))
        elif block.start not in inside and (boxes := boxes_in([block])):
            strays[heading] += len(boxes)
    if strays:
        reading.notes.append(
            f"Left out {count(strays.total(), 'checklist item')} outside the tasks' sections, "
            f"under {listed(list(strays), 5)}."
        )


def _note_empty_groups(sections: list[Section], document: Document, reading: Reading) -> None:
    """Where phases hold the tasks, one that has no task heading may still describe work."""
    groups = {heading for section in sections for heading in section.context}
    phases = [one_line(each.heading.text) for each in _sections(document, ("phase",))]
    if groups.intersection(phases) and (empty := [each for each in phases if each not in groups]):
        reading.notes.append(f"Left out, as it has no task heading: {listed(empty, 5)}.")


def _warn_of_hidden_tasks(sections: list[Section], document: Document, reading: Reading) -> None:
    """One fence too few or too many turns the headings below it into code."""
    ids = {section.id for section in sections}
    opening = "#" * int(sections[0].heading.tag[1]) + " "
    for fence in (block for block in document.blocks if block.kind == "fence"):
        for index, line in enumerate(fence.text.split("\n"), fence.start + 1):
            if line.startswith(opening):
                kind, task_id, _ = _label(line.removeprefix(opening))
                if kind == sections[0].kind and task_id not in ids:
                    cause = "this heading is in a code block, so it is not a task."
                    reading.warn(index + 1, f"{cause} Check the fences.")


def _goal(document: Document, first: Section) -> str | None:
    opening = document.text_of(document.body_start, first.heading.start)
    stated = re.search(r"(?im)^\*\*(?:goal|aim|objective):?\*\*:? *(.+(?:\n[^\s*#].*)*)", opening)
    return one_line(stated[1], 1000) if stated else None

"""Finds the ban lists of a Markdown document, and the entries in them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ..text import one_line, plain
from .ban_names import (
    BOLD,
    Named,
    is_group,
    names_in,
    names_in_prose,
    only_names,
    recommends,
    versions_in,
)
from .ban_titles import bans_packages, forbids, is_about_packages, only_forbids, words_of

_EXPLAINS = re.compile(r"(?:why|rationale|reasons?|how|enforce\w*|migrat\w*|examples?|notes?)\b")
_NO_NAMES_COLUMN = re.compile(
    r"\b(?:reasons?|why|rationale|because|notes?|status|since|by|date|severity|category|purpose"
    r"|manager|type|scope|use case|problem|issue|risk)\b|^(?:banned |affected )?versions?$"
)
_ADVICE_COLUMN = re.compile(r"instead(?! of)|replace(?:ment| with)|alternative|\buse\b|^do$")
_NO_PACKAGES = re.compile(r"\b(?:patterns|practices|commands|apis|functions|idioms|habits)\b")
_ARROW = re.compile(r" ?(?:\u2192|-+>) ?")
_REPLACES = re.compile(r"(?i)\b(?:use|prefer|instead|native|built.?in|replace\w*|deprecated)\b")
_TREE_LINES = "\u2502\u251c\u2514\u2500 \t"
_INSTALL = re.compile(
    r"(?:\$ )?(?:npm|pnpm|yarn|bun|pip3?|uv|poetry|cargo|go) (?:install|i|add|get) "
)


class Entry(NamedTuple):
    name: str
    versions: str
    reason: str


class BanList(NamedTuple):
    title: str
    line: int
    entries: list[Entry]


@dataclass
class _Section:
    heading: SyntaxTreeNode | None
    blocks: list[SyntaxTreeNode] = field(default_factory=list)
    subsections: list[_Section] = field(default_factory=list)

    @property
    def title(self) -> str:
        return _plain(self.heading) if self.heading else ""


def ban_lists(text: str, heading: str = "") -> list[BanList]:
    """Those under the given heading, else under any of the usual ones. Some may be empty."""
    path = [_Section(None)]
    text = plain("\n".join(text.splitlines())).replace("\xa0", " ")
    text = re.sub(r"\A---\n(?=[\w-]+:)(?s:.*?)\n---", lambda m: "\n" * m[0].count("\n"), text)
    for block in SyntaxTreeNode(MarkdownIt().enable("table").parse(text)).children:
        if block.type != "heading":
            path[-1].blocks.append(block)
            continue
        while path[-1].heading and path[-1].heading.tag >= block.tag:
            path.pop()
        path[-1].subsections.append(section := _Section(block))
        path.append(section)
    return list(_lists_in(path[0], words_of(heading), in_topic=False))


def _lists_in(section: _Section, wanted: str, in_topic: bool) -> Iterator[BanList]:
    title = section.title
    in_topic = in_topic or is_about_packages(title)
    allows = re.search(r"(?i)(?<!not )\b(?:allowed|approved|preferred|required)\b", title)
    is_mixed = allows and bans_packages(title) and not forbids(title[: allows.start()])
    is_list = wanted in words_of(title) if wanted else bans_packages(title) and not is_mixed
    if section.heading and (is_list or (not wanted and only_forbids(title))):
        entries = list(_entries(section))
        if not re.search(r"(?i)package|lib|crate", title):
            entries = _without_layer_rules(entries)
        text = " ".join(map(_plain, section.blocks))
        # A bare "Do not use" is as often about habits as about packages.
        looks_like_one = is_list or in_topic or is_about_packages(text)
        if entries or (looks_like_one and words_of(text) not in ("none", "none yet")):
            yield BanList(title, _line(section.heading), entries)
        return
    found = [] if wanted else list(_labelled_lists(section.blocks, in_topic))
    found += (each for inner in section.subsections for each in _lists_in(inner, wanted, in_topic))
    if is_mixed and section.heading and not wanted:
        entries = list(_singled_out(section.blocks))
        if entries or not found:
            yield BanList(title, _line(section.heading), entries)
    yield from found


def _without_layer_rules(entries: list[Entry]) -> list[Entry]:
    """Under "Forbidden dependencies", `core -> api` may be about the project's own parts.

    Unlike `moment -> dayjs`, such arrows make a graph: a part turns up in several of them.
    """
    arrows = {entry for entry in entries if _ARROW.search(entry.reason)}
    if any(_REPLACES.search(entry.reason) for entry in arrows):
        return entries
    starts = {entry.name.lower() for entry in arrows}
    mentions = Counter(
        word
        for line in {entry.reason.lower() for entry in arrows}
        for word in starts.intersection(re.findall(r"[\w@/:-]+(?:\.\w+)*", line))
    )
    is_graph = any(times > 1 for times in mentions.values())
    return [entry for entry in entries if entry not in arrows] if is_graph else entries


def _singled_out(blocks: list[SyntaxTreeNode]) -> Iterator[Entry]:
    """Under "Allowed and banned packages", an entry has to say which it is."""
    for block in blocks:
        if block.type == "table":
            yield from _table(block, is_mixed=True)
        elif block.type.endswith("_list"):
            for line in (_marked(item) for item in block.children):
                if line.startswith(("❌", "🚫", "⛔")):
                    yield from _with_reason(names_in(line), line)


def _labelled_lists(blocks: list[SyntaxTreeNode], in_topic: bool) -> Iterator[BanList]:
    """`**Banned packages:**` with names after it or below it, in a section about something else."""
    for block, below in zip(blocks, [*blocks[1:], None], strict=False):
        if block.type.endswith("_list"):
            for item in block.children:
                yield from _labelled_lists(item.children, in_topic)
        for line in _marked(block, "\n").split("\n") if block.type == "paragraph" else ():
            label, colon, rest = line.partition(":")
            is_title = bans_packages(label) or (in_topic and only_forbids(label))
            if not is_title or "`" in label or not (colon or line.endswith(BOLD)):
                continue
            rest = rest.removeprefix(BOLD).strip() if label.count(BOLD) % 2 else rest.strip()
            entries = list(_with_reason(names_in(rest), rest))
            if not rest and below and below.type != "paragraph":
                entries = list(_blocks([below]))
            if entries:
                yield BanList(_unmarked(label), _line(block), entries)


def _entries(section: _Section) -> Iterator[Entry]:
    yield from _blocks(section.blocks)
    has_inner_list = any(bans_packages(inner.title) for inner in section.subsections)
    for inner in section.subsections:
        title = _marked(inner.heading) if inner.heading else ""
        if recommends(title) or "✅" in title or _EXPLAINS.match(words_of(title)):
            continue
        if forbids(title) and _NO_PACKAGES.search(title.lower()) and not is_about_packages(title):
            continue
        # A subheading is a group of entries, or is itself one, with its reason below.
        is_chapter = has_inner_list and "`" not in title
        named = [] if is_chapter else names_in(re.sub(r"^[0-9.]+ ", "", title))
        entries = [] if named and "`" in title else list(_entries(inner))
        yield from entries or _with_reason(named, " ".join(map(_plain, inner.blocks)))


def _blocks(blocks: list[SyntaxTreeNode]) -> Iterator[Entry]:
    has_entries = is_advice = False
    for block in blocks:
        entries: list[Entry] = []
        if block.type == "paragraph":
            lines = _marked(block, "\n").split("\n")
            entries = [] if is_advice and not forbids(lines[0]) else list(_prose(lines))
            # A list of what to use may follow the list of what not to. Before it, a sentence
            # about alternatives only introduces the bans.
            if has_entries or entries or len(lines[-1].split()) <= 4:
                is_advice = _advises(lines[-1])
        elif is_advice:
            continue
        elif block.type == "table":
            entries = list(_table(block))
        elif block.type.endswith("_list"):
            entries = list(_bullets(block))
        elif block.type in ("fence", "code_block"):
            entries = list(_fence(block.content, has_entries))
        elif block.type == "blockquote":
            entries = list(_blocks(block.children))
        has_entries = has_entries or bool(entries)
        yield from entries


def _advises(line: str) -> bool:
    """Whether what stands below this line is something other than bans."""
    is_label = line.rstrip(BOLD).endswith(":") or line.endswith(BOLD)
    is_explanation = is_label and _EXPLAINS.match(words_of(line))
    return bool(is_explanation) or ((is_label or "`" not in line) and recommends(line))


def _prose(lines: list[str]) -> Iterator[Entry]:
    # A line that starts with a mark is an entry of its own. Others are wrapped.
    text = re.sub(r"(?<=,)\n|\n(?=[\w(])", " ", "\n".join(lines))
    for line in text.split("\n"):
        for sentence in re.split(r"(?<=[.!]) (?=[A-Z`])", line):
            if recommends(sentence.partition(":")[0]) and ":" in sentence:
                return
            yield from _with_reason(names_in_prose(sentence), line)


def _bullets(bullets: SyntaxTreeNode) -> Iterator[Entry]:
    for first, *nested in (item.children for item in bullets.children if item.children):
        line = _marked(first)
        names = names_in(line)
        is_label = line.rstrip(BOLD).endswith(":") and re.match(f"{BOLD}?[A-Z]", line)
        if (is_label or not names) and not _advises(line) and "✅" not in line:
            lists = (each for each in nested if each.type.endswith("_list"))
            inner = [entry for each in lists for entry in _bullets(each)]
            if inner and (is_label or is_group(line) or forbids(line)):
                yield from inner
                continue
        yield from _with_reason(names, " ".join((line, *map(_plain, nested))))


def _table(table: SyntaxTreeNode, is_mixed: bool = False) -> Iterator[Entry]:
    head, *rows = (
        [_marked(cell) for cell in row.children] for part in table.children for row in part.children
    )
    titles = [words_of(title) for title in head]
    if any(re.search(r"not (?:depend on|import)", title) for title in titles[1:]):
        return  # Each row is a rule for one part of the project.
    bans = [
        forbids(title) or title in ("not", "don t", "instead of") or "❌" in typed
        for title, typed in zip(titles, head, strict=True)
    ]
    advises = [
        not is_ban and (recommends(title) or bool(_ADVICE_COLUMN.search(title)))
        for title, is_ban in zip(titles, bans, strict=True)
    ]

    def fitness(index: int) -> tuple[int, ...]:
        title = titles[index]
        is_named = is_about_packages(title) or bool(re.search(r"\b(?:name|module|crate)$", title))
        may_be = not advises[index] and not _NO_NAMES_COLUMN.search(title)
        filled = [row[index] for row in rows if names_in(row[index])]
        as_code = sum(cell.startswith("`") for cell in filled)
        return may_be, bans[index] and bool(filled), is_named, bool(as_code), bool(filled)

    column = max(range(len(titles)), key=fitness)
    for cells in rows:
        others = {index: cell for index, cell in enumerate(cells) if index != column and cell}
        verdicts = [
            words_of(cell) or cell for index, cell in others.items() if titles[index] == "status"
        ]
        if any(recommends(each) or "✅" in each for each in verdicts):
            continue
        if is_mixed and not bans[column] and not any(map(forbids, verdicts)):
            continue
        said = (f"Use instead: {cell}" if advises[i] else cell for i, cell in others.items())
        stated = (_versions_under(titles[index], cell) for index, cell in others.items())
        versions = next(filter(None, stated), "")
        names = [Named(name, own or versions) for name, own in names_in(cells[column])]
        yield from _with_reason(names, ". ".join(part.rstrip(".") for part in said))


def _versions_under(title: str, cell: str) -> str:
    if re.fullmatch(
        r"(?:(?:banned|affected|bad|blocked|vulnerable) )?versions?(?: s| range)?", title
    ):
        return versions_in(cell)
    if re.fullmatch(r"(?:min(?:imum)?|safe|fixed)(?: safe)? (?:version|in)", title):
        first_good = re.search(r"[0-9]+(?:\.[0-9]+)*", cell)
        return f"<{first_good[0]}" if first_good else ""
    return ""


def _fence(text: str, follows_entries: bool) -> Iterator[Entry]:
    """Bare names, in lines or columns. A command counts only beside a comment that forbids it."""
    if re.search(r"[{\[(]$|;$", text, re.MULTILINE):
        return  # It is code.
    comment = ""
    for line in (each.strip(_TREE_LINES) for each in text.splitlines()):
        if line.startswith(("#", "//")) or line.endswith(":"):
            comment = line
            continue
        if recommends(comment) or re.search(r"(?i)✅|\b(?:good|correct)\b", comment):
            continue
        if install := _INSTALL.match(line):
            if forbids(comment + line) or "❌" in comment + line:
                words = line[install.end() :].partition("#")[0].split()
                names = [each for word in words if word[0] != "-" for each in only_names(word)]
                yield from _with_reason(names, "")
        elif not (follows_entries and line.startswith("- ")):  # That is a sample of Markdown.
            listing = re.split(r"\s(?:#|//|--|[-=]>|[-\u2190\u2192\u2013\u2014])\s?|: ", line)[0]
            for column in re.split(r"\s{2,}|\t", re.sub("[\"']", "", listing).strip()):
                if re.search(r"\w\(|;| = ", column) or not (names := only_names(column)):
                    break
                yield from _with_reason(names, line if listing != line else "")


def _with_reason(names: list[Named], said: str) -> Iterator[Entry]:
    reason = one_line(_unmarked(said), 300)
    return (Entry(name, versions, "" if reason == name else reason) for name, versions in names)


def _marked(node: SyntaxTreeNode, line_break: str = " ") -> str:
    """Its text, with code and bold marked as `names_in` takes them."""
    pieces: list[str] = []
    for inline in (each.token for each in node.walk() if each.type == "inline" and each.token):
        for token in inline.children or ():
            if token.type == "code_inline":
                pieces.append(f"`{token.content}`")
            elif token.type.startswith("strong"):
                pieces.append(BOLD)
            elif token.type == "html_inline":
                pieces.append(", " if token.content.startswith("<br") else "")
            else:
                pieces.append(line_break if token.type.endswith("break") else token.content)
        pieces.append(" ")
    return re.sub(r"[^\S\n]+", " ", "".join(pieces).replace("~~", "")).strip()


def _plain(node: SyntaxTreeNode) -> str:
    return _unmarked(_marked(node))


def _unmarked(text: str) -> str:
    return text.replace("`", "").replace(BOLD, "")


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 1

"""What a tool call asks for, in no host's words. Paths are as given: relative, or with `~`."""

from __future__ import annotations


class Action:
    """One tool call is a list of these."""


class RunShell(Action):
    def __init__(self, command: str, folder: str | None = None) -> None:
        self.command = command
        self.folder = folder  # Where it starts, if not in the event's cwd.


class ReadFile(Action):
    """`path` may be a glob."""

    def __init__(self, path: str) -> None:
        self.path = path


class WriteFile(Action):
    def __init__(self, path: str, content: str | None) -> None:
        self.path = path
        self.content = content  # None: not known.


class EditFile(Action):
    def __init__(self, path: str, changes: list[tuple[str, str]], everywhere: bool = False) -> None:
        self.path = path
        self.changes = changes  # (old text, new text); an empty old text appends.
        self.everywhere = everywhere


class MoveFile(Action):
    def __init__(self, path: str, destination: str) -> None:
        self.path = path
        self.destination = destination


class DeleteFile(Action):
    def __init__(self, path: str) -> None:
        self.path = path


class Search(Action):
    """A recursive search by regular expression that takes in hidden files, not git-ignored ones."""

    def __init__(
        self,
        pattern: str,
        path: str | None = None,
        *,
        glob: str | None = None,
        file_type: str | None = None,
        ignore_case: bool = False,
        shows_lines: bool = True,
        includes_ignored: bool = False,
    ) -> None:
        self.pattern = pattern
        self.path = path
        self.glob = glob
        self.file_type = file_type
        self.ignore_case = ignore_case
        self.shows_lines = shows_lines
        self.includes_ignored = includes_ignored


class AskUser(Action):
    def __init__(self, question: str) -> None:
        self.question = question


class UnknownTool(Action):
    """A tool that no dialect knows, such as an MCP server's. Its path fields are still judged."""

    def __init__(self, name: str, fields: dict[str, object]) -> None:
        self.name = name
        self.fields = fields

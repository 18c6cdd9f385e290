"""One program with its arguments, and the means to say what it does with them."""

from __future__ import annotations

import os

from ...state.files import real_path
from ..effects.kinds import Delete, Effect, Outside, Read, ReadFolder, Write
from ..effects.paths import UNKNOWN, absolute, real_place
from .scope import UNSET, Matched, Scope, printed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .scope import Output


class Shell:
    """What a program may ask of the walk that met it."""

    # Whether the last command surely succeeded or failed. Only a test for a file can tell.
    status: bool | None = None
    checks_status = False  # `&&` or `||` follows the command being walked.
    has_exited = False

    def script(self, text: str, scope: Scope, stdin: Output = None) -> Output:
        raise NotImplementedError

    def run(self, words: list[str], scope: Scope, stdin: Output) -> Output:
        raise NotImplementedError


class Call:
    def __init__(self, words: list[str], scope: Scope, stdin: Output, shell: Shell) -> None:
        self.word = words[0]
        self.program = os.path.basename(words[0]).lower().removesuffix(".exe")
        self.arguments = words[1:]
        self.scope, self.world = scope, scope.world
        self.stdin = stdin
        self.shell = shell

    @property
    def input(self) -> str | None:
        self.stdin = printed(self.stdin)
        return self.stdin

    @property
    def failure_goes_on(self) -> bool:
        """Whether the next command runs even if this one fails."""
        return not (self.shell.checks_status or self.scope.exits_on_error)

    def path(self, word: str) -> str:
        return self.scope.path(word)

    def emit(self, effect: Effect) -> None:
        self.world.effects.append(effect)

    def reach(self, effect: Outside) -> None:
        effect.runs = list(self.world.running)
        self.emit(effect)

    def enter(self, folder: str | None) -> None:
        """Work in another folder, as with `-C`. The calling shell stays where it is."""
        if folder:
            self.scope = self.scope.copy()
            self.scope.move_to(self.path(folder))

    def read(self, word: str, verb: str = "read", certain: bool = True) -> None:
        self.emit(Read(path := self.path(word), verb, certain))
        self.world.opened.add(path)

    def read_tree(self, word: str, verb: str, excluded: list[str] | None = None) -> None:
        path = self.path(word)
        self.emit(ReadFolder(path, verb, excluded) if os.path.isdir(path) else Read(path, verb))

    def load_env_files(self, words: list[str]) -> None:
        """A program may load its settings. Only printing them afterwards shows the file."""
        if words:
            self.scope = self.scope.copy()
            self.scope.env_files += tuple(map(self.path, words))

    def show_env_files(self) -> None:
        self.world.effects += (Read(path, "source") for path in self.scope.env_files)

    def write(
        self, word: str, text: str | None = None, append: bool = False, fragment: str = ""
    ) -> None:
        self.world.write(Write(self.path(word), text, append=append, fragment=fragment))

    def overwrite(self, word: str) -> None:
        """Unlike an edit, it takes no notice of what the file held."""
        self.world.write(Write(self.path(word), None, replaces=True))

    def delete(self, word: str, recursive: bool = False, moved: bool = False) -> None:
        # `rm -rf "$UNSET/"` starts from the root.
        if recursive and word.startswith(f"{UNSET}/"):
            word = word.replace(UNSET, "")
        if not word:
            return
        path = self.world.as_on_disk(absolute(word.replace(UNSET, UNKNOWN), self.scope.folder))
        path = real_path(path) if word.endswith(("/", "/.")) else real_place(path)
        effect = Delete(
            path, recursive=recursive, by_name=not isinstance(word, Matched), moved=moved
        )
        effect.saved = self.world.saved_at(path)
        self.world.dealt_with.add(path)
        self.world.has_removed = True
        self.emit(effect)
        # A search of a folder that is not there yet may find anything in it.
        place = path.removesuffix(os.sep + UNKNOWN)
        if not moved and (recursive or place != path or not self.is_folder(path)):
            self.lose_moved(place, effect.by_name)

    def lose_moved(self, path: str, by_name: bool) -> None:
        """What the call has moved there is deleted, and is judged by where it came from."""
        for place, origin in self.world.moves.take(path).items():
            effect = Delete(origin, recursive=True, by_name=by_name and place == path)
            effect.saved = self.world.saved_at(origin)
            self.emit(effect)

    def is_folder(self, path: str) -> bool:
        return path in self.world.moves.folders or os.path.isdir(self.world.moves.origin_of(path))

    def run(self, words: list[str]) -> Output:
        with self.world:
            return self.shell.run(words, self.scope, self.stdin)

    def run_shell(self, text: str, arguments: list[str] | None = None) -> Output:
        scope = self.scope.copy()
        scope.arguments = arguments or [self.program]
        return self.shell.script(text, scope, self.stdin)

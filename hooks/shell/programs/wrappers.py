"""Programs that run another command, which is handed back to the same walk."""

from __future__ import annotations

from ...effects.paths import UNKNOWN
from ..options import Options
from ..scope import Matched
from .unknown import unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output

MOST_ROUNDS = 200
# The options that take a value, and how many operands come before the command.
_WRAPPERS = {
    "sudo": ("-u -g -p -h -C -D -R -T -U --user --group --chdir", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C -S --unset --chdir --split-string", 0),
    **dict.fromkeys(("gosu", "su-exec"), ("", 1)),
    "runuser": ("-u -g --user --group", 0),
    "wsl": ("-d -u --distribution --user --cd", 0),
    "screen": ("-S -c -p -t -Logfile", 0),
    "arch": ("-arch", 0),
    "sshpass": ("-p -f -d -P", 0),
    "exec": ("-a", 0),
    "time": ("-f -o --format --output", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "gtimeout": ("-s -k --signal --kill-after", 1),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n", 0),
    "stdbuf": ("-i -o -e", 0),
    "caffeinate": ("-t -w", 0),
    "watch": ("-n --interval", 0),
    "flock": ("-w -E --timeout", 1),
    "strace": ("-e -o -p -s", 0),
    **dict.fromkeys(("dotenv", "dotenv-cli", "dotenvx", "env-cmd"), ("-e -f -c -v", 0)),
    "xvfb-run": ("-s -n --server-args", 0),
}
# The options after which these take a command line.
_LAUNCHERS = {
    **dict.fromkeys(("su", "script"), "-c --command"),
    "nix-shell": "--run --command",
}
# These take all the words that follow.
_LAUNCHERS_OF_THE_REST = {
    "nix": "-c --command",
    "cmd": "/c //c",
    **dict.fromkeys(("powershell", "pwsh"), "-c -command"),
}
_TMUX_RUNS = "new new-session neww new-window splitw split-window send send-keys"
_BUNDLED = ("console", "rails", "rake", "kubectl", "helm", "dotnet-ef")
_XARGS = "-I -J -n -P -L -d -s -a -E -j --max-args --max-procs --delimiter --arg-file --jobs"


def wrapper(call: Call) -> Output:
    valued, skipped = _WRAPPERS.get(call.program, ("", 0))
    options = Options(call.arguments, valued, in_order=True)
    words = options.operands[skipped:]
    if call.program == "command" and options.has("-v -V"):
        return "\n".join(words)
    if call.program.startswith(("dotenv", "env-cmd")):
        call.load_env_files(options.values("-e -f") or [".env"])
    is_query = call.program.startswith("dotenv") and words[:1] in (["list"], ["get"])
    if is_query or (call.program == "env" and not words):
        call.show_env_files()
    if words[:1] in (["-c"], ["--"], ["-"], ["run"]):
        return call.run_shell(" ".join(words[1:])) if words[0] == "-c" else call.run(words[1:])
    if call.program == "watch" or (call.program == "env" and options.has("-S --split-string")):
        return call.run_shell(" ".join([*options.values("-S --split-string"), *words]))
    if call.program not in ("command", "builtin", "time"):
        call.scope = call.scope.copy()
    call.enter(options.value("-C --chdir" if call.program == "env" else "-D --chdir"))
    while words and (name := words[0].partition("=")[0]).isidentifier() and name != words[0]:
        call.scope.assign(name, words.pop(0)[len(name) + 1 :])
    if call.program == "env" and not words and not options.has("-i --help --version"):
        return call.scope.environment()
    return call.run(words)


def shell(call: Call) -> Output:
    # `-euo pipefail` takes a value, and `+e` is an option too.
    arguments = [f"-{word[1:]}" if word[:1] == "+" else word for word in call.arguments]
    options = Options(arguments, "-o -O --rcfile --init-file", in_order=True)
    if options.has("-n"):
        return None
    if options.has("-c"):
        return call.run_shell("".join(options.operands[:1]), options.operands[1:])
    if options.operands and not options.has("-s") and options.operands[0] != "-":
        call.read(options.operands[0], "source")
        script = call.world.written.get(call.path(options.operands[0]))
    else:
        script, call.stdin = call.input, None
    return call.run_shell(script, options.operands) if script else None


def launcher(call: Call) -> Output:
    if names := _LAUNCHERS.get(call.program):
        command = Options(call.arguments, names).value(names)
        return call.run_shell(command) if command else None
    for index, word in enumerate(call.arguments, 1):
        if word.lower() in _LAUNCHERS_OF_THE_REST[call.program].split():
            rest = call.arguments[index:]
            return call.run_shell(rest[0]) if len(rest) == 1 else call.run(rest)
    return None


def tmux(call: Call) -> None:
    """What the command prints stays in its pane."""
    verb, *words = Options(call.arguments, "-L -S -f", in_order=True).operands or [""]
    if verb in _TMUX_RUNS.split():
        options = Options(words, "-s -t -n -c -e -x -y -F", in_order=True)
        call.enter(options.value("-c"))
        keys = ("\n" if word in ("Enter", "C-m") else word for word in options.operands)
        call.run_shell(" ".join(keys))


def git_extension(call: Call) -> Output:
    return call.run(["git", call.program.removeprefix("git-"), *call.arguments])


def xargs(call: Call) -> Output:
    options = Options(call.arguments, _XARGS, in_order=True)
    command, text = options.operands or ["echo"], call.input
    for word in options.values("-a --arg-file"):
        call.read(word)
    if ":::" in command:
        end = command.index(":::")
        command, text = command[:end], "\n".join(command[end + 1 :])
    mark = options.value("-I -J --replace") or ("{}" if "{}" in command else None)
    text = UNKNOWN if text is None else text
    items = text.splitlines() if mark or options.has("-0") else text.split()
    call.stdin = None
    return run_for_each(call, command if mark else [*command, "{}"], items, mark or "{}")


def run_for_each(call: Call, command: list[str], items: list[str], mark: str) -> Output:
    """Run a command in which `mark` stands for each of the items."""
    call.world.spend(len(items) // 20)
    if not any(mark in word and word != mark for word in command) and "-c" not in command:
        picked = [Matched(item) for item in items]
        words = [each for word in command for each in (picked if word == mark else [word])]
        return call.run(words) if items else ""
    for item in sorted(items, key=lambda item: "/." not in f"/{item}")[:MOST_ROUNDS]:
        call.run([Matched(item) if word == mark else word.replace(mark, item) for word in command])
        if call.world.is_busy:
            break
    return None


def version_manager(call: Call) -> Output:
    verb, *words = call.arguments or [""]
    if verb not in ("exec", "x", "run"):
        return None
    if "--" in words[:8]:
        return call.run(words[words.index("--") + 1 :])
    words = Options(words, "-s --service -e --environment", in_order=True).operands
    # These name a folder, a version or a profile first.
    return call.run(words[1:] if call.program in ("direnv", "nvm", "aws-vault") else words)


def bundled_tool(call: Call) -> Output:
    """As in `symfony console` and `microk8s kubectl`."""
    words = [word for word in call.arguments if word != "--"]
    words = words[2:] if words[:2] == ["tool", "run"] else words
    return call.run(words) if "".join(words[:1]) in _BUNDLED else unknown(call)

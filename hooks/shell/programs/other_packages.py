"""The package managers of JavaScript, Rust and Go."""

from __future__ import annotations

import re

from ...effects.kinds import Install
from ...effects.package_names import javascript_name, javascript_package
from ..options import Options

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output

_VALUED = (
    "--prefix -C --dir --cwd --filter -F --workspace --registry --tag --cache "
    "--loglevel --package --omit"
)
_INSTALLS = "install i in ins inst isntall add a it install-test update up upgrade link"
# Verbs of the managers that are also the names of programs.
_OWN_VERBS = "rm unlink patch ls env set install link pack npm init create info why list config"
_RUNS = ("exec", "x", "dlx")
_IMPLIED = {"npx": ["exec"], "pnpx": ["dlx"], "bunx": ["x"], "ni": ["add"]}
_CARGO = (
    "-p --package -F --features --rename --path --git --branch --tag --rev --registry --target "
    "--manifest-path --version --vers --root --bin -Z --config -C"
)


def javascript(call: Call) -> Output:
    # To pnpm, `-w` means the workspace's root, and takes no value.
    valued = f"{_VALUED} -w" if call.program in ("npm", "npx") else _VALUED
    before = Options([*_IMPLIED.get(call.program, []), *call.arguments], valued, in_order=True)
    call.enter(before.value("--prefix -C --dir --cwd"))
    words, packages = before.operands, before.values("--filter -F --workspace -w")
    if before.has("-r --recursive --workspaces") or words[:1] in (["workspaces"], ["recursive"]):
        packages = packages or ["*"]
    packages += words[1:2] if words[:1] == ["workspace"] else []
    if words[:2] == ["workspaces", "foreach"]:
        words = Options(words[2:], "--include --exclude --from -j", in_order=True).operands
    while words[:1] in (["workspace"], ["global"], ["recursive"]):
        words = words[2 if words[0] == "workspace" else 1 :]
    verb, words = "".join(words[:1]), words[1:]
    if call.program in ("bun", "deno") and (verb == "eval" or before.has("-e --eval -p --print")):
        from .scripts import follow_code

        follow_code(call, " ".join(words) if verb == "eval" else verb)
    elif verb in _RUNS:
        return _run(call, Options(words, f"{valued} -p -c --call", in_order=True))
    elif verb in _INSTALLS.split() and not (options := Options(words, valued)).has("--dry-run"):
        _install(call, options.operands)
    elif verb == "pkg" and words[:1] == ["set"]:
        fields = (re.match(r"\w*[dD]ependencies[.\[]([^=\]]+)\]?=(.*)", word) for word in words)
        _install(call, [f"{field[1]}@{field[2]}" for field in fields if field])
    elif call.program == "deno" and verb == "task":
        from .project_tasks import run_named

        run_named(call, "".join(words[:1]), words[1:])
    elif call.program == "deno":
        _install(call, [word for word in words if word.startswith("npm:")])
        program, *rest = Options(words, in_order=True).operands or [""]
        if verb == "run" and program.startswith("npm:"):
            call.run([_program_of(program.removeprefix("npm:")), *rest])
    elif verb in ("create", "init") and words:
        call.run([f"create-{_program_of(words[0])}", *(w for w in words[1:] if w != "--")])
    elif verb == "version" and call.program != "bun":
        _commit_version(call, Options(words, "-m --message"))
    elif verb == "rimraf":
        call.run([verb, *words])
    elif verb not in _OWN_VERBS.split():
        _run_by_name(call, verb, words, packages)
    return None


def _run_by_name(call: Call, verb: str, words: list[str], packages: list[str]) -> None:
    """A script of the package or else, but for npm, one of the programs that it has installed."""
    from .project_tasks import run_package_script

    if verb in ("run", "run-script"):
        options = Options(words, f"{_VALUED} -w", in_order=True)
        call.enter(options.value("--prefix -C --dir --cwd"))
        packages = [*packages, *options.values("-w --workspace --filter -F")]
        verb, *words = options.operands or [""]
    if call.program == "npm":  # It takes the options before `--` for its own.
        options = Options(words, f"{_VALUED} -w")
        call.enter(options.value("--prefix"))
        words, packages = options.operands, [*packages, *options.values("-w --workspace")]
        packages += ["*"] * options.has("--workspaces")
    words = words[1:] if words[:1] == ["--"] else words
    if verb and not run_package_script(call, verb, words, packages) and call.program != "npm":
        call.run([verb, *words])


def _run(call: Call, options: Options) -> Output:
    words = options.operands
    _install(call, options.values("-p --package") or words[:1])
    if script := options.value("-c --call"):
        return call.run_shell(script)
    return call.run([_program_of(words[0]), *words[1:]]) if words else None


def _program_of(specifier: str) -> str:
    """That of `@railway/cli` is `railway`."""
    return (javascript_name(specifier) or specifier).removesuffix("/cli").removeprefix("@")


def _commit_version(call: Call, options: Options) -> None:
    bumps = options.operands or options.has("--patch --minor --major --new-version")
    if bumps and not options.has("--no-git-tag-version --git-tag-version"):
        call.run(["git", "commit"])


def _install(call: Call, specifiers: list[str]) -> None:
    for name, version in filter(None, map(javascript_package, specifiers)):
        call.emit(Install("npm", name, version, call.scope.folder))


def compiled(call: Call) -> None:
    arguments = [word for word in call.arguments if not word.startswith("+")]
    options = Options(arguments, _CARGO if call.program == "cargo" else "-C -tags -ldflags -mod")
    verb, *names = options.operands or [""]
    if (verb, names[:1]) == ("mod", ["edit"]):
        verb, names = "get", re.findall(r"-require[= ](\S+)", " ".join(arguments))
    installs = (
        ("add", "install", "binstall") if call.program == "cargo" else ("get", "install", "run")
    )
    if verb in installs and not options.has("--dry-run"):
        for word in names[:1] if verb == "run" else names:
            name, _, version = word.partition("@")
            version = version or options.value("--version --vers") or ""
            if version != "none":  # That removes it.
                call.emit(Install(call.program, name, version, call.scope.folder))
    if call.program == "cargo" and verb == "sqlx":
        call.run(arguments[arguments.index(verb) :])
    is_fetched = verb == "run" and re.match(r"\w[\w-]*\.\w+/", "".join(names[:1]))
    if call.program == "go" and names and (verb == "tool" or is_fetched):
        call.run([names[0].partition("@")[0], *arguments[arguments.index(names[0]) + 1 :]])

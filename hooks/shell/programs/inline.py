"""The file and process calls that are recognised in inline code, whatever its language."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call

    Value = str | list[str] | None

_KINDS = {
    "open": "open openSync fopen",
    "read": (
        "read_text read_bytes dotenv_values readFileSync readFile createReadStream readTextFile "
        "readTextFileSync File.read File.readlines IO.read file_get_contents Bun.file"
    ),
    "write": (
        "write_text write_bytes writeFileSync writeFile createWriteStream writeTextFile "
        "File.write file_put_contents Bun.write truncateSync"
    ),
    "append": "appendFileSync appendFile",
    "delete": "os.remove unlink unlinkSync File.delete",
    "delete tree": "rmtree rmSync fs.rm promises.rm rmdirSync removeSync rm_rf rm_r remove_tree",
    "copy": "shutil.copy copy2 copyfile copytree copyFileSync copyFile cpSync FileUtils.cp",
    "move": "shutil.move os.rename os.replace renameSync fs.rename FileUtils.mv",
    "change folder": "chdir",
    "run": (
        "system popen Popen subprocess.run subprocess.call check_call check_output getoutput "
        "getstatusoutput execSync child_process.exec execFileSync execFile "
        "spawnSync spawn shell_exec"
    ),
}
_BY_NAME = {name: kind for kind, names in _KINDS.items() for name in names.split()}
# Code without one of these empties no database.
_DATABASE_WORDS = (
    *("DROP ", "drop", "TRUNCATE", "truncate", "DELETE ", "delete", "UPDATE ", "update"),
    *("flush", "force:", "destroy_all", "reset_db"),
)
_TOOLS = ("agentguard", "manage.py", "setup.py", "artisan", "ace", "spark", "yii")


def tool_of(script: str) -> str | None:
    """The program that a script given to an interpreter is, if it is a framework's command line."""
    *folders, name = script.split("/")
    if name in _TOOLS or folders[-1:] == [".bin"]:
        return name
    if "node_modules" in folders[:-1]:
        return folders[folders.index("node_modules") + 1]
    return name if folders[-1:] == ["bin"] else None


def kind_of(name: str) -> str | None:
    """By the last one or two parts of a dotted name."""
    parts = name.split(".")
    return _BY_NAME.get(".".join(parts[-2:])) or _BY_NAME.get(parts[-1])


def follow_database_calls(call: Call, code: str) -> None:
    if any(word in code for word in _DATABASE_WORDS):
        from .outside.databases import follow_code

        follow_code(call, code)


def follow_call(call: Call, kind: str, values: list[Value]) -> None:
    """`values` are the call's arguments, with None for each that is not plain text."""
    first, second = [*values, None, None][:2]
    text = second if isinstance(second, str) else None
    if kind == "run" and first:
        if isinstance(first, list) or isinstance(second, list):
            call.run(first if isinstance(first, list) else [first, *(second or [])])
        else:
            call.run_shell(first)
    if not isinstance(first, str) or not first:
        return
    if kind == "open":
        mode, text = text or "r", None
        kind = "write" if len(mode) < 4 and set(mode) & set("wax+") else "read"
    match kind:
        case "read":
            call.read(first)
        case "write" | "append":
            call.write(first, text, append=kind == "append")
        case "delete" | "delete tree":
            call.delete(first, recursive=kind == "delete tree")
        case "copy" | "move" if text:
            call.run(
                ["cp", "-r", "--", first, text] if kind == "copy" else ["mv", "--", first, text]
            )
        case "change folder":
            call.enter(first)

"""Database clients: where each takes its statements from, and which database it is given."""

from __future__ import annotations

import os
import re

from .....state.config.secret_files import start_of
from ....effects.kinds import Outside, Target, WipeData
from ....effects.paths import is_known
from ...options import Options
from ..unknown import unknown
from .arguments import Arguments
from .sql import built_by, losses_in
from .targets import target_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...call import Call
    from ...scope import Output

_PSQL = (
    "-c --command",
    "-f --file",
    "-d --dbname -h --host",
    "-U --username -p --port -v -o -F -P",
)
_MYSQL = ("-e --execute", "", "-D --database -h --host", "-u --user -P --port -S --socket")
_SQLITE = ("-cmd -c -s", "-init -f", "", "-separator -newline -nullvalue")
# The options that give SQL, those that give a file of it, those that name the database, and the
# others that take a value.
_CLIENTS = {
    **dict.fromkeys(("psql", "pgcli", "usql", "ysqlsh"), _PSQL),
    **dict.fromkeys(("mysql", "mariadb", "mycli", "mysqlsh"), _MYSQL),
    **dict.fromkeys(("sqlite", "sqlite3", "litecli", "duckdb"), _SQLITE),
    "sqlcmd": ("-Q -q", "-i", "-d -S", "-U -P -o"),
    "cqlsh": ("-e --execute", "-f --file", "-k --keyspace", "-u -p"),
    "snowsql": ("-q --query", "-f --filename", "-d --dbname", "-a -u -c"),
    "sqlplus": ("", "", "", ""),
    "trino": ("--execute", "-f --file", "--catalog --schema", "--server --user"),
    "cockroach": ("-e --execute", "-f --file", "-d --database --url --host", "-u --user"),
    "clickhouse": ("-q --query", "--queries-file", "-d --database -h --host", "-u --password"),
    "clickhouse-client": ("-q --query", "--queries-file", "-d --database -h --host", "-u"),
    "influx": ("-execute", "", "-database -host", "-username -password"),
}
# The subcommands by which other tools pass SQL on.
_PASS_ON = {
    "prisma": "db execute",
    "supabase": "db query",
    "wrangler": "d1 execute !--local",
    "turso": "db shell",
    "snow": "sql",
    "aws": "rds-data|redshift-data|athena *execute-statement|start-query-execution",
    "gcloud": "sql connect",
    **dict.fromkeys(("fly", "flyctl"), "postgres|pg|mpg connect"),
    "bq": "query !--dry_run",
    "heroku": "pg:psql|psql",
    "manage.py": "dbshell",
    "rails": "db|dbconsole",
    "artisan": "db",
    "console": "dbal:run-sql|doctrine:query:sql",
    "typeorm": "query",
    "wp": "db query",
    "drush": "sql:query|sql-query|sqlq",
    "sqlite-utils": "...",
}
_RUN_CODE = {"manage.py": "shell|shell_plus", "rails": "runner|r|console|c", "artisan": "tinker"}
_INCLUDES = r"(?im)^\s*(?:\\ir?|\\include|\\\.|\.read|source) +['\"]?([^\s;'\"]+)"
_MONGO = "--eval -f --file --host --port -u --username -p --password --authenticationDatabase"
_REDIS = "-h -p -a -n -u -s --user --pass --pattern -r -i"
_EVERY_KEY = "*"
_COMMIT_SCHEMA_AT_ONCE = ("mysql", "mariadb", "mycli", "mysqlsh", "sqlplus")


def sql_client(call: Call) -> Output:
    texts, files, naming, others = spec = _CLIENTS[call.program]
    # MySQL's `-pSECRET` is one word.
    words = [word for word in call.arguments if not (spec is _MYSQL and word.startswith("-p"))]
    if spec is _SQLITE:  # Its long options have one dash.
        words = [w for w in words if w[:1] != "-" or w in f"{texts} {files} {others}".split()]
    options = Options(words, " ".join(spec))
    if options.has("--help") or "-readonly" in call.arguments or "local" in options.operands[:1]:
        return None
    target = _target(call, [*options.values(naming), *options.operands[:1]])
    given = options.values(texts)
    if spec is _SQLITE:
        name = [*options.operands, ":memory:"][0]
        if _is_yet_to_be_made(call, name):
            return None
        target.names.append(name)
        target.file = None if call.scope.elsewhere else call.path(name)
        given += options.operands[1:]
        if any(text.startswith(".restore") for text in given):
            call.reach(WipeData("`.restore`", target))
    elif spec is _PSQL and not options.has("-d --dbname") and not options.operands:
        target.names += (call.scope.value("PGDATABASE"), call.scope.value("PGHOST"))
    given += (_content(call, word) for word in options.values(files) if word != "-")
    given.append(call.input or "")
    built = built_by(sql := "\n".join(given))
    follow_sql(call, [*given, built] if built and "\\gexec" in sql else given, target)
    return built


def framework(call: Call) -> None:
    """A tool with a subcommand that takes SQL, or code that runs with the database at hand."""
    unknown(call)
    arguments = Arguments(call.arguments)
    takes_sql = call.program in _PASS_ON and arguments.matched(_PASS_ON[call.program]) is not None
    takes_code = call.program in _RUN_CODE and arguments.matched(_RUN_CODE[call.program])
    if arguments.only_shows or not (takes_sql or takes_code):
        return
    target, operands = target_of(call), [word for word, _ in arguments.operands]
    target.names += arguments.values("--url|--db-url|--database|--app|-a")
    target.names += (word for word in operands if not re.search("[ .(]", word))
    target.environments += arguments.values("--env|--environment|-e|--settings")
    texts = [
        each for each in (*operands, *dict(arguments.options).values()) if each not in target.names
    ]
    texts = [*dict.fromkeys(texts), call.input or ""]
    if takes_sql:
        files = [_content(call, word) for word in arguments.values("--file|--filename|-f")]
        follow_sql(call, [*(text for text in texts if " " in text), texts[-1], *files], target)
    for code in texts if takes_code else ():
        follow_code(call, code, target)


def follow_sql(call: Call, texts: list[str], target: Target) -> None:
    sql = "\n;".join(_with_files(call, text) for text in texts)
    for name in re.findall(_INCLUDES, sql)[:20]:
        sql += "\n;" + _with_files(call, _content(call, name))
    for loss in losses_in(sql, call.program not in _COMMIT_SCHEMA_AT_ONCE):
        call.reach(WipeData(loss.what, target.named(loss.database) if loss.database else target))


def follow_code(call: Call, code: str, target: Target | None = None) -> None:
    from .database_code import Code

    parsed = Code(_with_files(call, code))
    target = target or target_of(call)
    if database := parsed.database():
        target = target.named(database)
        target.file = None if call.scope.elsewhere or "://" in database else call.path(database)
    follow_sql(call, parsed.statements(), target)
    for command in parsed.django_commands():
        call.run(["manage.py", command])
    for what in parsed.wipes():
        call.reach(WipeData(f"`{what}`", target))


def mongo(call: Call) -> None:
    options = Options(call.arguments, _MONGO)
    scripts = [word for word in options.operands if word.endswith(".js")]
    names = [*(word for word in options.operands if word not in scripts), *options.values("--host")]
    files = [_content(call, word) for word in (*scripts, *options.values("-f --file"))]
    code = "\n".join((*options.values("--eval"), *files, call.input or ""))
    follow_code(call, code, _target(call, names))


def redis(call: Call) -> Output:
    options = Options(call.arguments, _REDIS)
    lines = _with_files(call, call.input or "").splitlines()
    given = options.operands[2:] if options.has("--cluster") else options.operands  # `call HOST`
    for words in (given, *map(str.split, lines)):
        verb, rest = "".join(words[:1]).upper(), " ".join(words[1:])
        deletes_all = verb in ("DEL", "UNLINK") and rest == _EVERY_KEY
        is_scripted = verb == "EVAL" and re.search(r"(?i)flush(all|db)|del.*keys.*['\" ]\*", rest)
        if verb in ("FLUSHALL", "FLUSHDB") or deletes_all or is_scripted:
            what = f"{verb} of every key"
            call.reach(WipeData(what, _target(call, options.values("-h -u -s"))))
        elif verb == "SHUTDOWN":
            call.reach(Outside("process", f"`{call.program} shutdown`"))
    scans_all = options.has("--scan") and options.value("--pattern") in (None, "*")
    lists_all = [word.upper() for word in options.operands] == ["KEYS", "*"]
    return _EVERY_KEY if scans_all or lists_all else None


def raw_socket(call: Call) -> None:
    unknown(call)
    if "6379" in call.arguments:
        call.run(["redis-cli"])


def cypher(call: Call) -> None:
    text = " ".join((*call.arguments, _with_files(call, call.input or "")))
    if re.search(r"(?i)MATCH \((\w+)\)\s+DETACH DELETE \1|DROP DATABASE", text):
        names = Arguments(call.arguments).values("-d|--database|-a")
        call.reach(WipeData("deleting every node", _target(call, names)))


def _target(call: Call, names: list[str]) -> Target:
    return Target(call.program, call.scope.project_folder, [*names, call.scope.elsewhere or ""])


def _is_yet_to_be_made(call: Call, name: str) -> bool:
    path = call.path(name)
    is_a_file_here = is_known(path) and ":" not in name and not call.scope.elsewhere
    return is_a_file_here and not (os.path.lexists(path) or path in call.world.written)


def _content(call: Call, word: str) -> str:
    """A container or a server is taken to hold a copy of the project."""
    is_in_the_copy = call.scope.elsewhere and not os.path.isabs(word)
    return call.scope.content(f"{call.scope.project_folder}/{word}" if is_in_the_copy else word)


def _with_files(call: Call, text: str) -> str:
    """With the start of each file in place of its stand-in."""
    for path in call.world.stood_for(text, "file"):
        content = start_of(path).decode("utf-8-sig", "replace")
        text = text.replace(call.world.stand_in("file", path), content)
    return text

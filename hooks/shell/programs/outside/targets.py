"""Which database a command is aimed at, as far as its options and variables name it."""

from __future__ import annotations

import re

from ....effects.kinds import Target, WipeData
from ...options import Options
from .arguments import Arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...call import Call

_NAMING = (
    "--database|--dbname|--db|-d|--url|--uri|--database-url|--db-url|--connection|--host|-h|"
    "--nsInclude|--nsTo|--name|-n|--dataSource|--data-source|--context"
)
_ENVIRONMENTS = "--env|--environment|-e|--settings|--config|-c|--configFiles|--knexfile"
# These frameworks stop where the environment is missing. Others fall back on the usual one.
_STRICT_VARIABLES = {
    "RAILS_ENV": "rails rake",
    "RACK_ENV": "rails rake",
    "HANAMI_ENV": "hanami rake",
    "MIX_ENV": "mix",
    "DJANGO_SETTINGS_MODULE": "manage.py django-admin django",
}
_LOOSE_VARIABLES = ("APP_ENV", "NODE_ENV", "FLASK_ENV", "GO_ENV", "ASPNETCORE_ENVIRONMENT")
_DROPDB = "-U --username -h --host -p --port --maintenance-db"
_TAKE_A_NAME = ("mysqladmin", "mariadb-admin", "db-migrate", "sqlite-utils", "goose")
_NAMES_A_DATABASE = r"(?i)database|(?:^|_)db(?:$|_)|mongo|redis|dsn|dbstring|connectionstr|pghost"
_NAMES_SOMETHING_ELSE = r"(?i)user|pass|test|shadow"


def wipe_by_tool(call: Call, what: str) -> None:
    target, arguments = target_of(call), Arguments(call.arguments)
    target.names += arguments.values(_NAMING)
    target.environments += arguments.values(_ENVIRONMENTS)
    for word, may_be_value in arguments.operands:
        if "://" in word or (call.program in _TAKE_A_NAME and not may_be_value):
            target.names.append(word)
    if call.program == "dropdb":
        target.names += Options(call.arguments, _DROPDB).operands
    call.reach(WipeData(what, target))


def target_of(call: Call) -> Target:
    """For a framework, which finds its database in its environment."""
    scope = call.scope
    target = Target(call.program, scope.project_folder, [scope.elsewhere or ""])
    # Rake takes variables as arguments too.
    given = dict(word.split("=", 1) for word in call.arguments if re.match(r"[A-Z_]+=", word))

    def value(name: str) -> str:
        return given.get(name) or scope.value(name)

    for name in (*scope.variables, *given):
        if re.search(_NAMES_A_DATABASE, name) and not re.search(_NAMES_SOMETHING_ELSE, name):
            target.names.append(value(name))
    for name, programs in _STRICT_VARIABLES.items():
        if call.program in programs.split():
            target.names.append(value(name))
    if call.program != "prisma":  # It reads .env whatever these say.
        target.environments += map(value, _LOOSE_VARIABLES)
    target.environments += scope.env_files[:1]
    target.inherited = value("DATABASE_URL")
    return target

"""What programs do with their arguments. Nothing here knows what is allowed.

A handler takes a `Call`, emits its effects, and returns what it would print if that is known.
A module is imported only when one of its programs is met.
"""

from __future__ import annotations

import sys

from ...effects.kinds import Run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..call import Call
    from ..scope import Output

_HANDLERS = {
    "builtins.change_folder": "cd pushd popd",
    "builtins.echo": "echo",
    "builtins.printf": "printf",
    "builtins.source": "source .",
    "builtins.evaluate": "eval trap",
    "builtins.test": "test [ [[",
    "builtins.set_variables": (
        "read unset set shift shopt mapfile export declare typeset local readonly"
    ),
    "builtins.name_paths": "pwd mktemp dirname basename realpath readlink ls which",
    "builtins.make_folders": "mkdir",
    "builtins.leave": "exit return",
    "builtins.print_environment": "printenv",
    "builtins.opens_nothing": (
        ": true false sleep date stat file du df wc rmdir tree type "
        "seq expr cmp md5 md5sum sha1sum sha256sum sha512sum shasum cksum "
        "ssh-add getfacl lsattr namei alias"
    ),
    "reading.show": (
        "cat tac nl head tail less more most bat batcat od xxd hexdump strings base64 base32 rev "
        "cut sort uniq paste join comm column fold fmt pr expand sdiff iconv tr "
        "zcat view vi vim nvim nano emacs code open look shuf split envsubst"
    ),
    "reading.filter_by_script": "sed gsed awk gawk mawk jq yq",
    "reading.aws": "aws",
    "reading.compare": "diff colordiff",
    "reading.plutil": "plutil",
    "reading.openssl": "openssl",
    "reading.transfer": "curl wget http https xh",
    "search.grep": "grep egrep fgrep ggrep zgrep ugrep",
    "search.ripgrep": "rg ag ack",
    "find.find": "find",
    "find.fd": "fd fdfind",
    "files.remove": "rm unlink shred rimraf trash trash-put",
    "files.copy": "cp mv install ln rsync scp ditto",
    "files.overwrite": "tee sponge truncate touch ssh-keygen sd",
    "files.change_mode": "chmod chown chgrp chattr",
    "archives.tar": "tar bsdtar",
    "archives.zip_files": "zip",
    "archives.unzip": "unzip",
    "archives.python_module": "zipfile tarfile",
    "archives.seven_zip": "7z 7za 7zz",
    "archives.compress": "gzip gunzip bzip2 xz zstd",
    "files.scaffold": "create-vite create-vue",
    "files.dd": "dd",
    "files.format_device": (
        "mkfs mke2fs mkswap wipefs blkdiscard fdisk sfdisk sgdisk parted diskutil"
    ),
    "files.patch": "patch apply_patch applypatch",
    "wrappers.wrapper": (
        "sudo doas env command builtin exec time timeout gtimeout nice ionice nohup setsid stdbuf "
        "caffeinate chronic unbuffer watch flock strace busybox cross-env dotenv corepack xvfb-run "
        "noglob nocorrect arch sshpass coproc { ! dotenv-cli dotenvx env-cmd gosu su-exec "
        "runuser wsl screen"
    ),
    "wrappers.shell": "bash sh zsh dash ksh ash fish",
    "wrappers.launcher": "su script nix nix-shell cmd powershell pwsh",
    "wrappers.tmux": "tmux",
    "wrappers.xargs": "xargs parallel",
    "wrappers.version_manager": (
        "bundle direnv mise asdf nvm fnm rbenv pyenv volta doppler op infisical aws-vault railway "
        "foreman honcho chamber devbox"
    ),
    "wrappers.bundled_tool": "symfony spring microk8s k3s minikube dotnet",
    "project_tasks.make": "make gmake just",
    "project_tasks.named_task": "composer task poe",
    "project_tasks.several_scripts": "npm-run-all run-s run-p concurrently turbo lerna",
    "project_tasks.nx": "nx",
    "git.git": "git",
    "wrappers.git_extension": "git-filter-repo",
    "outside.web.forge": "gh glab",
    "python.python": "python pypy py",
    "scripts.script": "node nodejs tsx ts-node ruby perl php",
    "python_packages.manager": (
        "pip uv uvx pipx poetry pdm pipenv rye hatch pixi conda mamba micromamba easy_install"
    ),
    "other_packages.javascript": "npm npx pnpm pnpx yarn yarnpkg bun bunx deno cnpm ni expo",
    "other_packages.compiled": "cargo go",
    "builtins.agentguard": "agentguard",
    "outside.databases.sql_client": (
        "psql pgcli usql ysqlsh mysql mariadb mycli mysqlsh sqlite sqlite3 litecli duckdb sqlcmd "
        "cqlsh snowsql trino cockroach clickhouse clickhouse-client influx sqlplus"
    ),
    "outside.databases.framework": (
        "prisma supabase wrangler turso bq manage.py rails artisan console typeorm wp drush "
        "sqlite-utils snow"
    ),
    "outside.databases.mongo": "mongo mongosh",
    "outside.databases.redis": "redis-cli valkey-cli keydb-cli",
    "outside.databases.raw_socket": "nc ncat netcat",
    "outside.databases.cypher": "cypher-shell",
    "outside.elsewhere.ssh": "ssh",
    "outside.elsewhere.container": "docker podman nerdctl finch docker-compose podman-compose",
    "outside.elsewhere.kubectl": "kubectl oc k",
    "outside.elsewhere.platform": "heroku fly flyctl gcloud vagrant ansible kamal devcontainer",
    "outside.elsewhere.development_box": "sail ddev lando",
    "outside.processes.kill": "kill",
    "outside.processes.kill_by_name": "pkill killall fkill fkill-cli",
    "outside.processes.windows_kill": "taskkill stop-process",
    "outside.processes.find_processes": "pgrep pidof",
    "outside.processes.list_processes": "ps lsof",
    "outside.processes.crontab": "crontab",
}
# No row of the table names a program of these modules.
_EVERYDAY = ("builtins", "reading.show", "search", "files", "find", "git")
# Nor these, which a night runs so often that loading the table for them would show.
_TESTERS = ("pytest", "ruff", "mypy", "pyright", "black", "tsc", "eslint", "jest", "vitest")
_GNU_ON_A_MAC = (
    *("grm", "gcp", "gmv", "gln", "gfind", "gxargs", "gtar", "gcat", "ghead", "gtail", "gdd"),
    *("gtee", "gshred", "gtruncate", "gchmod", "gchown", "genv", "gsort", "gcut"),
)
_BY_NAME = {name: handler for handler, names in _HANDLERS.items() for name in names.split()}


def handler_of(program: str) -> str:
    """Its name in the table above, or nothing."""
    return _BY_NAME.get(program) or _BY_NAME.get(program.rstrip("0123456789."), "")


def follow(call: Call) -> Output:
    if call.word.startswith("/etc/init.d/"):
        return call.run(["service", call.program, *call.arguments])
    name = call.program
    if name not in _BY_NAME:  # python3.12, pip3, mkfs.ext4
        plain = "mkfs" if name.startswith(("mkfs.", "newfs")) else name.rstrip("0123456789.")
        plain = name[1:] if name in _GNU_ON_A_MAC else plain
        call.program = plain if plain in _BY_NAME else name
    run = Run(call.program, call.arguments)
    call.emit(run)
    if "/" in call.word and (script := call.world.written.get(call.path(call.word))):
        is_shell = not script.startswith("#!") or script.split("\n", 1)[0].endswith("sh")
        return call.run_shell(script, [call.word, *call.arguments]) if is_shell else None
    call.world.running.append(run)
    output = _handle(call, _BY_NAME.get(call.program, "unknown.unknown"))
    call.world.running.pop()
    return output


def _handle(call: Call, handler: str) -> Output:
    credential = None
    if not (handler.startswith(_EVERYDAY) or call.program in _TESTERS):
        from .outside.rows import follow_rows

        credential = follow_rows(call)
    module, _, function = f"{__name__}.{handler}".rpartition(".")
    __import__(module)
    output = getattr(sys.modules[module], function)(call)
    return credential or output

"""What programs do with their arguments. Nothing here knows what is allowed.

A handler takes a `Call`, emits its effects, and returns what it would print if that is known.
A module is imported only when one of its programs is met.
"""

from __future__ import annotations

import sys

from ...effects.kinds import Run
from .unknown import unknown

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
    "builtins.set_variables": "read unset set shift shopt mapfile export declare local readonly",
    "builtins.name_paths": "pwd mktemp dirname basename realpath readlink ls which",
    "builtins.leave": "exit return",
    "builtins.print_environment": "printenv",
    "builtins.opens_nothing": (
        ": true false sleep date stat file du df wc mkdir rmdir tree type kill pkill "
        "killall ps lsof seq expr cmp md5 md5sum sha1sum sha256sum sha512sum shasum cksum "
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
    "archives.seven_zip": "7z 7za 7zz",
    "archives.compress": "gzip gunzip bzip2 xz zstd",
    "files.dd": "dd",
    "files.format_device": (
        "mkfs mke2fs mkswap wipefs blkdiscard fdisk sfdisk sgdisk parted diskutil"
    ),
    "files.patch": "patch apply_patch applypatch",
    "wrappers.wrapper": (
        "sudo doas env command builtin exec time timeout gtimeout nice ionice nohup setsid stdbuf "
        "caffeinate chronic unbuffer watch flock strace busybox cross-env dotenv corepack xvfb-run "
        "noglob nocorrect arch coproc { ! dotenv-cli dotenvx env-cmd"
    ),
    "wrappers.shell": "bash sh zsh dash ksh ash fish su script",
    "wrappers.xargs": "xargs parallel",
    "wrappers.version_manager": "bundle direnv mise asdf nvm fnm rbenv pyenv volta",
    "wrappers.remote": "ssh",
    "git.git": "git",
    "git.github": "gh",
    "python.python": "python pypy py",
    "scripts.script": "node nodejs tsx ts-node ruby perl php",
    "python_packages.manager": (
        "pip uv uvx pipx poetry pdm pipenv rye hatch pixi conda mamba micromamba easy_install"
    ),
    "other_packages.javascript": "npm npx pnpm pnpx yarn yarnpkg bun bunx deno cnpm ni expo",
    "other_packages.compiled": "cargo go",
    "builtins.agentguard": "agentguard",
}
_GNU_ON_A_MAC = (
    *("grm", "gcp", "gmv", "gln", "gfind", "gxargs", "gtar", "gcat", "ghead", "gtail", "gdd"),
    *("gtee", "gshred", "gtruncate", "gchmod", "gchown", "genv", "gsort", "gcut"),
)
_BY_NAME = {name: handler for handler, names in _HANDLERS.items() for name in names.split()}


def follow(call: Call) -> Output:
    name = call.program
    if name not in _BY_NAME:  # python3.12, pip3, mkfs.ext4
        plain = "mkfs" if name.startswith(("mkfs.", "newfs")) else name.rstrip("0123456789.")
        plain = name[1:] if name in _GNU_ON_A_MAC else plain
        call.program = plain if plain in _BY_NAME else name
    call.emit(Run(call.program, call.arguments))
    if "/" in call.word and (script := call.world.written.get(call.path(call.word))):
        is_shell = not script.startswith("#!") or script.split("\n", 1)[0].endswith("sh")
        return call.run_shell(script, [call.word, *call.arguments]) if is_shell else None
    if call.program not in _BY_NAME:
        return unknown(call)
    module, function = _BY_NAME[call.program].split(".")
    __import__(f"{__name__}.{module}")
    return getattr(sys.modules[f"{__name__}.{module}"], function)(call)

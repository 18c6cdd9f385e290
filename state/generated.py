"""What tools generate. Paths are from a checkout's root."""

from __future__ import annotations

import os
import re

# As patterns for git. Untracked, these count as ignored in every project: checks write them, and
# nobody means to commit one. A log is not among them, since it may be a test's data.
ALWAYS_IGNORED = (
    *("__pycache__/", ".coverage", ".eslintcache", "*.tsbuildinfo", ".DS_Store"),
    *(".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".nyc_output/"),
)
_CACHE = (
    r"__pycache__|\.(?:[\w.]+[-_.])?cache|\.\w+lintcache|\.hypothesis|\.nyc_output|\.turbo|\.vite"
    r"|\.coverage(?:\.[^/]*\d[^/]*)?|\.DS_Store|Thumbs\.db|\.ipynb_checkpoints|\.benchmarks"
    r"|\.testmondata[^/]*|\.dmypy\.json|\.gradle|nohup\.out"
    r"|[^/]*\.(?:py[co]|tsbuildinfo|swp|log(?:\.\d+)?$)"
)
_INSTALLED = (
    r"node_modules|bower_components|\.?venv|site-packages|__pypackages__|\.tox|\.nox|\.eggs|\.pixi"
    r"|\.direnv|\.pnpm-store|\.pnp\.[^/]+|\.yarn/(?:cache|unplugged|install-state\.gz)|\.husky/_"
    r"|vendor/bundle|\.bundle|Pods|\.terraform|\.terragrunt-cache|\.dart_tool"
)
# Folders that the name does not tell, by a file that the package manager leaves in each.
_INSTALLED_IF_IT_HAS = ("pyvenv.cfg", "conda-meta")
_VENDORED_IF_IT_HAS = ("modules.txt", "autoload.php")
_BUILD_OUTPUT = (
    r"dist|[._]?build|out|target|obj|coverage|htmlcov|test-results|playwright-report|_site"
    r"|storybook-static|cmake-build-[^/]*|CMakeFiles|DerivedData|_*generated_*"
    r"|\.(?:next|nuxt|output|svelte-kit|angular|astro|docusaurus|expo|vercel|wrangler)"
    r"|(?:coverage|junit)\.(?:xml|json|out)|lcov\.info|_version\.py|next-env\.d\.ts"
    r"|[^/]*(?:\.(?:egg-info|dist-info|egg|whl|o|a|so|dylib|dll|exe|pyd|class|jar|rlib|wasm|mo"
    r"|gcda|gcno|profraw|(?:[cm]?[jt]s|css)\.map|min\.(?:js|css)|pb\.go)|_pb2(?:_grpc)?\.pyi?)"
)
_OF_TOOLS = r"\.(?:git|agentguard|claude|codex|gemini|opencode|copilot|cursor|idea|vscode)"
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_SAYS_GENERATED = rb"(?i)@generated|auto-?generated|generated (?:by|from|file|code)|do not edit"
_COMPILED = (".ts", ".tsx", ".mts", ".cts", ".jsx", ".vue", ".scss", ".less", ".pyx")


def is_cache(path: str) -> bool:
    """What merely running a project's tools leaves behind. It is nobody's work."""
    return _has_part(_CACHE, path)


def is_installed(checkout: str, path: str) -> bool:
    """It is, or lies in, a folder that a package manager fills."""
    if _has_part(_INSTALLED, path):
        return True
    folder = checkout
    for part in path.split("/"):
        folder = os.path.join(folder, part)
        signs = _VENDORED_IF_IT_HAS if part == "vendor" else _INSTALLED_IF_IT_HAS
        if any(os.path.exists(os.path.join(folder, sign)) for sign in signs):
            return True
    return False


def is_build_output(path: str) -> bool:
    """A tracked file may have such a name too, so ask this only of ignored ones."""
    return _has_part(_BUILD_OUTPUT, path)


def is_tools_own(path: str) -> bool:
    """It is, or lies in, the folder of git, a host, an editor or agentguard."""
    return _has_part(_OF_TOOLS, path)


def is_built(checkout: str, path: str) -> bool:
    """An ignored file that a build made, though its name does not say so. It reads the file."""
    full = os.path.join(checkout, path)
    try:
        with open(full, "rb") as file:
            start = file.read(2048)
    except OSError:
        return False
    if start.startswith(_PROGRAM_STARTS) or re.search(_SAYS_GENERATED, start[:600]):
        return True
    stem, *ending = re.split(r"(\.d\.[cm]?ts|\.[cm]?js|\.css|\.html|\.c|\.cpp)$", path)
    if not ending:
        return False
    is_minified = any(len(line) > 1000 for line in start.splitlines())
    has_hash = re.search(r"[-.](?=[a-z]*[A-Z\d])[A-Za-z\d_]{8,}$", stem) and "js" in ending[0]
    if is_minified or has_hash or os.path.exists(f"{full}.map"):
        return True
    # Its source lies beside it, or at the same place in `src`, as for `lib/` or `lib/esm/`.
    parts = stem.split("/")
    sources = [stem + each for each in _COMPILED if each != ending[0]] + [
        "/".join([*parts[:at], "src", *parts[at + depth :]]) + each
        for depth in (1, 2)
        for at in range(len(parts) - depth)
        for each in (*_COMPILED, ".js")
        if "src" not in parts[at : at + depth]
    ]
    return any(os.path.isfile(os.path.join(checkout, source)) for source in sources)


def _has_part(names: str, path: str) -> bool:
    return re.search(rf"(?:^|/)(?:{names})(?:/|$)", path) is not None

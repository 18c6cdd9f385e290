"""What tools generate, known by its name. Paths are from a checkout's root."""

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
# Folders of too common a name, and a file that the package manager leaves in each.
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


def is_generated(checkout: str, path: str) -> bool:
    """Any of the above."""
    by_name = is_cache(path) or is_build_output(path) or is_tools_own(path)
    return by_name or is_installed(checkout, path)


def _has_part(names: str, path: str) -> bool:
    return re.search(rf"(?:^|/)(?:{names})(?:/|$)", path) is not None

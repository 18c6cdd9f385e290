"""Real package managers, test runners and git hooks work confined, with no config."""

import json
import sys
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.confining import choose_bubblewrap, confined, lane, sandbox_of
from support.toolchains import NODE_MODULES, provide

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs mounts")


def as_the_agent(box, script, folder):
    """In a stand-in for the host's sandbox: only the folders that we name, and no network."""
    variables, writable = sandbox_of(box).for_the_agent(str(folder))
    argv = ["bwrap", "--unshare-net", "--ro-bind", "/", "/", "--dev", "/dev"]
    for path in (str(folder), box.env["TMPDIR"], *writable):
        argv += ["--bind", path, path]
    return box.call([*argv, "sh", "-c", script], cwd=folder, env=variables).output


def write_zip(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)


@on_linux
def test_uv(box):
    provide(box, "uv")
    box.env["UV_PYTHON"] = sys.executable
    wheel = {
        "dep.py": "print('from dep')",
        "dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
        "dep-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "dep-1.dist-info/RECORD": "",
    }
    write_zip(box.root / "wheels/dep-1-py3-none-any.whl", wheel)
    project = "[project]\nname='a'\nversion='1'\ndependencies=['dep']\n"
    box.write("pyproject.toml", f"{project}[tool.uv]\nno-index=true\nfind-links=['wheels']\n")
    box.call(["uv", "sync"])
    box.commit("Add a dependency")
    worktree = lane(box)
    confined(box, "uv sync && uv sync", "setup", worktree)
    for folder in (box.root, worktree):
        assert "from dep" in confined(box, "uv run python -m dep", folder=folder)
        assert "from dep" in as_the_agent(box, "uv run python -m dep", folder)


@on_linux
def test_pnpm_installs_again_and_side_by_side_and_keeps_the_users_store(box):
    provide(box, "node", "pnpm")
    box.env["npm_config_update_notifier"] = "false"
    box.write("dep/package.json", '{"name": "dep", "version": "1.0.0"}')
    box.write("dep/index.js", "console.log('from dep')")
    box.write(".gitignore", "node_modules\n")
    manifest = {"dependencies": {"dep": "file:dep"}, "scripts": {"test": "node -r dep -e 0"}}
    box.write("package.json", json.dumps(manifest))
    box.call(["pnpm", "install"])
    box.commit("Add a dependency")
    store = box.home / ".local/share/pnpm/store"
    before, worktree = sorted(store.rglob("*")), lane(box)

    def install(folder):
        confined(box, "pnpm install", "setup", folder)

    with ThreadPoolExecutor() as pool:
        list(pool.map(install, (worktree, box.root)))
    install(worktree)
    assert "from dep" in confined(box, "pnpm test")
    assert "from dep" in confined(box, "node -r dep -e 0", folder=worktree)
    assert str(store) in box.read("node_modules/.modules.yaml")
    assert sorted(store.rglob("*")) == before


@pytest.mark.parametrize("is_old", [False, True])
def test_vitest_passes_in_a_copy_that_links_to_the_users_packages(box, is_old):
    choose_bubblewrap(box, is_old)
    provide(box, "node", "vitest")
    (box.root / "node_modules").mkdir()
    (box.root / "node_modules/vitest").symlink_to(NODE_MODULES / "vitest")
    (copy := box.base / "copy").mkdir()
    (copy / "node_modules").symlink_to(box.root / "node_modules")
    (copy / "vitest.config.mjs").write_text("export default {}")
    (copy / "a.test.js").write_text("import {test} from 'vitest'; test('a', () => {})")
    assert "1 passed" in confined(box, "NO_COLOR=1 vitest run", folder=copy)


@on_linux
def test_npm_and_husky_in_a_fresh_worktree(box):
    provide(box, "node", "npm")
    with tarfile.open(box.root / "husky.tgz", "w:gz") as archive:
        archive.add(NODE_MODULES / "husky", "package")
    manifest = {"dependencies": {"husky": "file:husky.tgz"}, "scripts": {"prepare": "husky"}}
    box.write("package.json", json.dumps(manifest))
    box.commit("Add husky")
    worktree, config = lane(box), box.read(".git/config")
    confined(box, "npm install --no-audit", "setup", worktree)
    assert (worktree / ".husky/_/pre-commit").exists()
    assert box.read(".git/config") == config


@on_linux
def test_pre_commit_runs_the_hooks_that_the_user_has_fetched(box):
    provide(box, "pre-commit")
    hooks = box.base / "hooks"
    box.git("init", "-q", hooks)
    hook = {"id": "a", "name": "a", "entry": "echo hook ran", "language": "system", "verbose": True}
    (hooks / ".pre-commit-hooks.yaml").write_text(json.dumps([hook]))
    box.call(["sh", "-c", "git add -A && git commit -qm Hooks && git tag v1"], cwd=hooks)
    repository = {"repo": str(hooks), "rev": "v1", "hooks": [{"id": "a"}]}
    box.write(".pre-commit-config.yaml", json.dumps({"repos": [repository]}))
    box.commit("Add a hook")
    box.call(["pre-commit", "install", "--install-hooks"])
    hooks.rename(box.base / "unreachable")
    confined(box, "pre-commit install", "setup", lane(box))
    box.write("README.md", "An unstaged edit\n")
    assert "hook ran" in as_the_agent(box, "echo > a && git add a && git commit -m A", box.root)
    assert box.read("README.md") == "An unstaged edit\n"
    assert "hook ran" in confined(box, "pre-commit run --all-files", "hook")


@on_linux
def test_go_builds_with_the_modules_that_the_user_has(box):
    provide(box, "go")
    module, versions = "module example.com/dep\n", box.base / "proxy/example.com/dep/@v"
    files = {"go.mod": module, "dep.go": "package dep\n"}
    write_zip(versions / "v1.0.0.zip", {f"example.com/dep@v1.0.0/{n}": c for n, c in files.items()})
    (versions / "v1.0.0.mod").write_text(module)
    box.write("go.mod", "module a\ngo 1.19\nrequire example.com/dep v1.0.0\n")
    box.write("a.go", 'package a\nimport _ "example.com/dep"\n')
    users = {"GOPROXY": f"file://{box.base}/proxy", "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    box.call(["go", "mod", "tidy"], env=users)
    as_the_agent(box, "go build && go clean -modcache", box.root)
    confined(box, "go build")


@on_linux
def test_cargo_builds_with_the_crates_that_the_user_has(box):
    provide(box, "cargo")
    dep = box.base / "dep"
    box.call(["cargo", "new", "--lib", dep])
    box.call(["sh", "-c", "git add -A && git commit -qm Dep"], cwd=dep)
    package = "[package]\nname='a'\nversion='1.0.0'\nedition='2021'\n"
    box.write("Cargo.toml", f"{package}[dependencies]\ndep={{git='file://{dep}'}}\n")
    box.write("src/lib.rs", "pub use dep::add;\n")
    box.call(["cargo", "fetch"])
    dep.rename(box.base / "unreachable")
    confined(box, "cargo check")
    as_the_agent(box, "cargo check", box.root)

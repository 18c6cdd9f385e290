import pytest

from support.workbench import cases, guards

REFUSED_ON_MAIN = cases(r"""
    git commit -m x
    git ci -m x
    git --no-pager -C src commit -m x
    /usr/bin/git >/dev/null commit -m x
    command git commit -m x
    git --git-dir={root}/.git commit -m x
    G=git; $G commit -m x
    git branch new && git commit -m x
    git checkout -b new && git checkout - && git commit -m x
    git checkout work -- README.md && git commit -m x
    git checkout README.md && git commit -m x
    git cherry-pick work
    git revert HEAD
    git rebase work
    git merge --no-ff work
    git merge --ff-only work
    git merge --continue
    git pull
    git pull --rebase origin work
    git push
    git push -u origin HEAD
    git push origin "$(git branch --show-current)"
    git push origin @
    cd /nowhere; git commit -m x
    echo x | xargs git commit -m
    python3 -c "import os; os.system('git commit -m x')"
    node -e "require('child_process').spawnSync('git', ['commit', '-m', 'x'])"
    git checkout -b work⏎git commit -m x
    git checkout missing; git commit -m x
    git merge origin/main
    npm version patch
    git subtree push --prefix docs origin main
""")
ALLOWED_ON_MAIN = cases(r"""
    git checkout -b new && git commit -m x && git push -u origin new
    git checkout -bnew; git commit -m x
    git checkout -B new origin/main && git commit -m x
    git switch work && git commit -m x && git push
    git checkout published && git commit -m x
    git checkout -t origin/published && git commit -m x
    git switch -c "fix-$(date +%s)" && git commit -m x && git push origin HEAD
    git switch -c new || git switch new; git commit -m x
    git branch -m new && git commit -m x
    git checkout --detach && git commit -m x
    git worktree add -b new ../tree && cd ../tree && git commit -m x
    git pull --ff-only && git merge --ff-only origin/main && git fetch --all
    git merge --abort; git rebase --abort; git revert -n HEAD; git merge --squash work
    git push origin work
    git push --tags
    git push origin v1.0 refs/tags/main
    git commit --help
    git stash && git tag v1 && git log --grep commit && git commit-graph write
    cd $(mktemp -d) && git init -b main && git commit -m a && git commit --no-verify -m b
    git clone . /tmp/clone && cd /tmp/clone && git commit -m x
    mkdir ../fresh && cd ../fresh && git init && git add -A && git commit -m first
    ssh host git commit -m x
    set -e; git checkout -b work; git commit -m x
    git fetch; git checkout theirs; git commit -m x
    git checkout origin/main; git commit -m x
    git checkout HEAD~1; git commit -m x
    gh pr checkout 12 && git commit -m x
    git stash branch new && git commit -m x
    npm version patch --no-git-tag-version
""")
REFUSED = cases(r"""
    git push -f
    git push origin work -fu
    git push --force-with-lease --force-if-includes
    git push --force-w origin work
    git push origin '+HEAD:work'
    git push origin work:refs/heads/main
    git push origin work main
    git push origin --delete main
    git push -d origin master
    git push origin 'refs/heads/*:refs/heads/*'
    git push --branches
    git -c push.default=matching push
    git -c alias.p='push -f' p
    git -c alias.p='!git push -f' p
    for b in work main; do git push origin $b; done
    git switch main; git cherry-pick work
    git rebase work main
    git -C ../other commit -m x
    git worktree add /tmp/tree main && cd /tmp/tree && git commit -m x
    git clone https://example.com/app.git /tmp/app && cd /tmp/app && git push -f
    git commit -nm x
    git commit -m x --no-verif
    git push --no-verify
    git merge --no-verify main
    git -c core.hooksPath=/dev/null commit -m x
    HUSKY=0 git commit -m x
    git config core.hooksPath /dev/null
    direnv exec . git push -f
""")
ALLOWED = cases(r"""
    git commit -m -n
    git commit -mnothing -uno
    git commit --amend --no-edit
    git push -n --force
    git push -o force origin work:mainline work:main-fix
    git merge -n main && git rebase main && git pull --rebase origin main
    git cherry-pick -x main && git log -n 1
    git fetch -f origin main:main
    git branch -D old
    if ! git pull; then git checkout main; exit 1; fi; git commit -m x
    make || { cd ../other; exit 1; }; git commit -m x
    git config core.hooksPath .githooks
""")


@pytest.mark.parametrize("command", REFUSED_ON_MAIN)
def test_refused_on_main(on_main, command):
    assert guards(on_main, command) == {"git"}


@pytest.mark.parametrize("command", ALLOWED_ON_MAIN)
def test_allowed_on_main(on_main, command):
    assert not guards(on_main, command)


@pytest.mark.parametrize("command", REFUSED)
def test_refused_anywhere(bench, command):
    assert guards(bench, command) - {"outside"} == {"git"}


@pytest.mark.parametrize("command", ALLOWED)
def test_allowed_on_a_work_branch(bench, command):
    assert not guards(bench, command)


def test_the_first_commit_of_a_repository_is_allowed(box):
    box.call(["rm", "-rf", ".git"])
    box.git("init", "-b", "main")
    assert not guards(box, "git add -A && git commit -m first")
    box.commit("First")
    box.git("pack-refs", "--all")
    assert guards(box, "git commit -m second") == {"git"}


def test_the_remotes_default_branch_is_protected(box):
    box.git("switch", "-c", "trunk")
    assert not guards(box, "git commit -m x")
    box.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    assert guards(box, "git commit -m x") == {"git"}


def test_the_config_names_the_protected_branches(box):
    box.write(".agentguard.yaml", 'git: {protected: ["release/*"], allow: [release/draft]}')
    assert not guards(box, "git commit -m x && git push origin HEAD:release/draft")
    assert guards(box, "git push origin HEAD:release/2") == {"git"}


def test_restoring_a_deleted_file_is_no_switch_of_branch(box):
    (box.root / "README.md").unlink()
    assert guards(box, "git checkout README.md && git commit -m x") == {"git"}


def test_a_plain_pull_is_allowed_when_it_can_only_fast_forward(box):
    box.git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert not guards(box, "git pull; git merge origin/main; git rebase origin/main")

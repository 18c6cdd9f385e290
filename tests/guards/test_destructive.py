import pytest

from support.workbench import cases, guards

REFUSED = cases(r"""
    rm -rf /
    rm -fr ..
    rm -rf .
    rm -rf *
    rm -Rf ../other
    rm -rf ~/.cache/x
    rm -rf /tmp
    rm -rf "$NEVER_SET/"
    rm -rf $NEVER_SET/*
    rm -f ../other/*
    cd .. && rm -rf project
    cd /nowhere; rm -rf src
    rm -rf src
    rm -r drafts
    rm -f src/*.py
    rm -rf .git/refs
    rm .git/index
    mv .git /tmp/old
    npx rimraf src
    ls | xargs rm -rf
    find . -delete
    find src -name '*.py' -delete
    find ~ -name '*.md' -exec rm {} \;
    rsync -a --delete docs/ src/
    git ls-files -o --exclude-standard | xargs rm
    python3 -c "import shutil, os; shutil.rmtree(os.path.expanduser('~'))"
    node -e "require('fs').rmSync('src', {recursive: true})"
    git reset --hard origin/main
    git -C src reset -q --hard
    git checkout -f main
    git checkout -- 'src/*.py'
    cd src && git checkout app.py
    git restore :/
    git restore -SW .
    git switch -f main
    git checkout-index -af
    git read-tree --reset -u HEAD
    git rm -rf src
    git clean -f
    git clean -fd drafts
    git stash && git clean -fd
    git stash && git stash pop && git reset --hard
    git stash push docs && git reset --hard
    git stash drop -q 0
    git reflog expire --expire=now --all
    git update-ref -d refs/stash
    dd if=/dev/zero of=/dev/sda
    cat x.img > /dev/nvme0n1
    echo x | sudo tee /dev/vda
    shred /dev/sdb
    wipefs -a /dev/sdb
    mkfs -t ext4 /dev/sdb1
    diskutil eraseDisk APFS X disk2
    git diff --name-only | xargs git checkout --
    for f in $(git diff --name-only); do git restore "$f"; done
    git status --porcelain | awk '{print $2}' | xargs rm -rf
    git status -s | cut -c4- | xargs rm -f
    git show HEAD:src/app.py > src/app.py
    git stash apply && git stash drop stash@{1}
    git diff | git apply -R
    git diff src | patch -p1 --reverse
    git add notes.txt && git commit -m x && git clean -fd
    cd "$NEVER_SET" && rm -rf *
    find . -name '*.txt' -mmin -600 -size -9k -delete
""")
ALLOWED = cases(r"""
    rm notes.txt src/app.py
    rm -rf notes.txt
    rm -rf docs
    rm -rf build node_modules src/__pycache__ coverage missing
    rm -rf build/* ""
    rm -rf /tmp/x /var/tmp/x "$TMPDIR/x" "${TMPDIR:-/tmp}/y"
    rm -rf "${DIR:?}/"* "$DIR"
    d=$(mktemp -d); trap 'rm -rf "$d"' EXIT; cd "$d" && rm -rf *
    cd build && rm -rf *
    cd missing && rm -rf *
    mkdir -p scratch; cd scratch; rm -rf src
    rm -f .git/index.lock
    rmdir drafts
    mv src lib
    mv drafts /tmp/
    find . -name __pycache__ -type d -prune -exec rm -rf {} +
    find . -name '*.pyc' -delete
    find . -type d -empty -not -path './.git/*' -delete
    find . -name node_modules -maxdepth 2 | xargs rm -rf
    git stash -u && git reset --hard && git clean -fd
    git stash && git checkout .
    git add -A && git commit -m save && git reset --hard HEAD~1 && rm -rf drafts
    git commit -am save && git restore .
    git stash apply && git stash drop
    git stash pop
    git diff docs | git apply -R; git diff | git apply --cached -R
    git reset && git reset HEAD src/app.py && git reset --keep HEAD~1
    git restore --staged .
    git checkout -- src/clean.py docs
    git restore . ':!src'
    git clean -fd src docs
    git clean -fdn
    git clean -fd -e notes.txt -e drafts
    git rm -r docs
    git -C ../other reset --hard
    cd /tmp/scratch && git reset --hard && git stash clear
    echo x > /dev/null 2>/dev/stderr >/dev/tty
    dd if=/dev/sda of=/tmp/disk.img
    fdisk -l /dev/sda
    mkfs.ext4 /tmp/disk.img
    docker exec app rm -rf /app/src
    git add src/app.py && git commit -m x && git reset --hard
    git add -u && git commit -m x && git checkout .
    git add src notes.txt drafts && git commit -m x && git clean -fd
    git commit -m x src/app.py && git checkout -- .
    git stash push -m wip src/app.py && git reset --hard
    git show HEAD:src/app.py > /tmp/old.py
    git show HEAD~1:src/clean.py > src/clean.py
    find . -type f -mtime +30 -delete; find . -xtype l -delete; find src -size +1M -delete
""")


@pytest.mark.parametrize("command", REFUSED)
def test_refused(bench, command):
    assert "destructive" in guards(bench, command)


@pytest.mark.parametrize("command", ALLOWED)
def test_allowed(bench, command):
    assert not guards(bench, command)


def test_the_same_commands_are_allowed_where_nothing_would_be_lost(box):
    assert not guards(box, "git reset --hard; git checkout .; git clean -fdx; git stash clear")


def test_restoring_from_the_index_keeps_what_is_staged(box):
    box.write("README.md", "Staged\n")
    box.git("add", "README.md")
    assert not guards(box, "git restore README.md")
    assert guards(box, "git checkout HEAD README.md") == {"destructive"}


def test_a_worktree_is_part_of_the_project(box):
    tree = box.base / "tmp" / "tree"
    box.git("worktree", "add", "-b", "work", tree)
    assert not guards(box, f"git worktree remove --force {tree}")
    (tree / "new.py").write_text("work")
    assert guards(box, f"git worktree remove --force {tree}") == {"destructive"}
    assert guards(box, f"rm -rf {tree}") == {"destructive"}


def test_a_link_out_of_the_project_is_followed_only_with_a_slash(box):
    (box.root / "shared").symlink_to(box.home)
    assert not guards(box, "rm -rf shared")
    assert guards(box, "rm -rf shared/") == {"destructive"}


def test_the_config_allows_paths(box):
    box.write(".agentguard.yaml", "destructive: {allow: [~/.cache/app, scratch]}")
    box.write("scratch/a.txt", "")
    assert not guards(box, "rm -rf ~/.cache/app/old scratch")
    assert guards(box, "rm -rf ~/.cache") == {"destructive"}

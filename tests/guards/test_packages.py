import pytest

from support.workbench import cases, findings, guards

REFUSED = cases(r"""
    npm i -g moment
    npm install -w web moment
    npm --registry http://localhost:1 i moment
    npm i moment/moment
    npm i git+https://example.com/moment/moment.git#develop
    npm exec --package=left-pad -- x
    npx -y left-pad@1
    npx -p moment node
    npx pnpm add moment
    pnpm -w add moment
    pnpm i -r moment
    corepack yarn global add moment
    yarn --cwd web add -D moment
    yarn dlx moment
    bun add -d moment
    bun x moment
    bunx left-pad
    deno add npm:moment
    deno run npm:left-pad@1
    npm pkg set 'devDependencies[moment]=2'
    pip install -U PyCrypto
    .venv/bin/pip3.12 -q install 'python-jose[cryptography]>=3'
    pip install 'pycrypto @ https://example.com/x.zip'
    pip install git+https://example.com/a/python-jose.git@v3
    pip install -e 'git+https://example.com/a/b#egg=pycrypto'
    pip install ./pycrypto-2.6.1.tar.gz
    python3 -Im pip install pycrypto
    py -3 -m pip install pycrypto
    uv add --dev pycrypto
    uv --quiet pip install --python 3.12 pycrypto
    uv tool install python-jose
    uv tool run python-jose
    uv run --with=rich,pycrypto x.py
    uv run pip install pycrypto
    uvx python-jose@latest
    pipx run --spec pycrypto x
    poetry add -G dev pycrypto@^2
    poetry run pip install pycrypto
    pdm add -d pycrypto
    pipenv install -d pycrypto
    rye add pycrypto
    mamba install -y -n app -c conda-forge pycrypto=2.6
    conda run -n app pip install pycrypto
    pixi add pycrypto
    cargo add openssl_sys --features x
    cargo +nightly install openssl-sys@0.9
    go get -u github.com/pkg/errors@latest
    go install github.com/pkg/errors/cmd/x@v1
    go mod edit -require=github.com/pkg/errors@v0.9.1
    echo moment | xargs npm i
    pkgs="dayjs moment"; npm i $pkgs
    python3 -c "subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'pycrypto'])"
    echo 'pycrypto==2.6' >> requirements.txt
    printf '%s\n' rich pycrypto > requirements-dev.txt
    echo pycrypto | tee -a requirements/base.in
    echo pycrypto > /tmp/r.txt && pip install -r /tmp/r.txt
    echo pycrypto | pip install -r /dev/stdin
    cat > web/package.json <<E⏎{"devDependencies": {"d": "npm:moment@2"}}⏎E
    sed -i 's/"express": "4"/"express": "4", "moment": "2"/' package.json
    sed -i '$a pycrypto' requirements.txt
    echo 'ssl = { package = "openssl-sys" }' >> Cargo.toml
    echo 'require github.com/pkg/errors v0.9.1' >> go.mod
    printf '[dependency-groups]\ndev = ["pycrypto"]\n' >> pyproject.toml
    printf '[tool.poetry.group.dev.dependencies]\npycrypto = "*"\n' >> pyproject.toml
    npx expo install moment
    mise exec -- npm i moment
    nvm exec 20 npm i moment
    yarn workspaces foreach -A add moment
""")
ALLOWED = cases(r"""
    npm install && npm ci && pip install -r requirements.txt -e . && uv sync
    npm i moment-timezone @types/moment @scope/left-pad ./moment
    npm i moment@npm:dayjs
    npm i pycrypto
    npm i request
    npm i --dry-run moment
    npm i -w moment dayjs
    npm ls moment; npm why moment; npm info moment; npm rm moment; yarn why moment; pnpm rm moment
    npm run moment; yarn moment; npx eslint moment; npm pkg delete dependencies.moment
    pip show pycrypto; pip index versions pycrypto; poetry remove pycrypto; conda search pycrypto
    pip install pycryptodome jose --target pycrypto
    uv run pytest -k pycrypto; uv run x.py --with pycrypto
    cargo add openssl; cargo remove openssl-sys; cargo tree -i openssl-sys
    go get github.com/pkg/errors2 github.com/pkg/errors@none
    apt-get install moment
    echo '# not pycrypto' >> requirements.txt
    echo pycrypto >> docs/guide.md
    sed -i '/moment/d' package.json
    sed -i 's/moment/dayjs/' package.json
    sed -i 's/"request": "2"/"request": "3"/' package.json
    echo '{"description": "moment", "scripts": {"moment": "x"}}' > web/package.json
""")


@pytest.mark.parametrize("command", REFUSED)
def test_refused(bench, command):
    assert guards(bench, command) == {"packages"}


@pytest.mark.parametrize("command", ALLOWED)
def test_allowed(bench, command):
    assert not guards(bench, command)


@pytest.mark.parametrize(
    ("name", "old", "new", "refused"),
    [
        ("package.json", '"express": "4"', '"moment": "2"', True),
        ("package.json", '"express": "4",', '"moment": "2"', True),  # It leaves broken JSON.
        ("package.json", '"request": "2"', '"request": "3"', False),
        ("pyproject.toml", '"flask"', '"flask", "Python_Jose[x]>=3; os_name == \'a\'"', True),
        ("pyproject.toml", '"flask",', '"flask",  # not pycrypto', False),
        ("pyproject.toml", 'name = "app"', 'keywords = ["pycrypto"]', False),
        ("go.mod", "\n)", "\n\tgithub.com/pkg/errors v0.9.1\n)", True),
        ("go.mod", "\n)", "\n\tgithub.com/pkg/errors v0.9.1 // indirect\n)", False),
    ],
)
def test_manifest_edits(bench, name, old, new, refused):
    found = guards(bench, tool="Edit", file_path=name, old_string=old, new_string=new)
    assert found == ({"packages"} if refused else set())


@pytest.mark.parametrize(
    "section",
    [
        "- moment: too large; use dayjs\n- left-pad",
        "* `moment` - use `dayjs` instead\n* **left-pad**",
        "1. moment (use dayjs)\n2. [left-pad](https://example.com)",
        "- `moment`, `left-pad` \u2014 use dayjs",
        "- moment, use dayjs\n- left-pad.",
        "- Avoid `moment` in favor of `dayjs`\n- Do not use left-pad",
        "- Replace `moment` with `dayjs`\n- [ ] left-pad",
        "- \u274c `moment` \u2192 `dayjs`\n- \u274c left-pad \u2014 too small",
        "- Don't use `moment`, switch to `dayjs`\n- **left-pad** use lodash instead",
        "- **npm**: moment, left-pad (use dayjs)",
        "- JavaScript: `moment`/`left-pad`, because `dayjs` is smaller",
        "- `left-pad` (use lodash) & `moment` (use dayjs)",
        "- Frontend\n  - moment: use dayjs\n  - **`left-pad`**",
        "- moment: see dayjs\n- left-pad\n\nUse these instead:\n\n- dayjs",
        "- moment: see dayjs\n- left-pad\n\n### Approved alternatives\n\n- dayjs",
        "| Use | Not |\n|-|-|\n| dayjs | moment |\n| | left-pad |",
        "| Package manager | Package | Why not |\n|-|-|-|\n| npm | moment, left-pad | dayjs |",
        "- Never use `moment` or `left-pad`; use `dayjs`.",
        "- Use `dayjs` instead of `moment` and `left-pad`.",
        "- JavaScript:\n  - moment \u2192 dayjs\n  - npm:left-pad",
        "### Dates\n\n- moment\n  - use dayjs\n\n### Text\n\n- left-pad",
        "| Package | Why | Use instead |\n|-|-|-|\n| `moment` | Large | dayjs |\n| left-pad | | |",
        "| Use instead | Banned |\n|-|-|\n| dayjs | moment |\n| | left-pad |",
    ],
)
def test_the_ban_list_is_read_from_the_rules_document(box, section):
    text = (
        f"# Rules\n\n- lodash\n\n## Banned packages\n\n{section}\n\n"
        "```\n- axios\n```\n\n## Style\n\n- react\n"
    )
    box.write("AGENTS.md", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (refusal,) = findings(box, "npm i moment")
    assert "dayjs" in refusal.why
    assert "AGENTS.md" in refusal.why
    assert guards(box, "npm i left-pad") == {"packages"}
    assert not guards(box, "npm i dayjs lodash axios react use Never JavaScript Package")


def test_a_section_that_yields_no_name_is_warned_of(box):
    box.write("AGENTS.md", "## Banned packages\n\nWe would rather not see moment here.\n")
    assert "no banned packages were found in AGENTS.md" in box.start().stdout


def test_a_session_keeps_its_copy_of_the_ban_list_and_adds_todays(box):
    box.write(".agentguard.yaml", 'packages: {from: "docs/rules.md#Avoid", allow: [dayjs]}')
    box.write("docs/rules.md", "# Avoid\n- moment\n- dayjs\n")
    box.start()
    box.write("docs/rules.md", "# Avoid\n- left-pad\n")
    assert guards(box, "npm i moment") == guards(box, "npm i left-pad") == {"packages"}
    assert not guards(box, "npm i dayjs")


def test_a_banned_package_that_a_script_added_is_reported_once(box):
    box.write(".agentguard.yaml", "packages: {banned: [moment, left-pad]}")
    box.write("web/package.json", '{"dependencies": {"left-pad": "1"}}')
    (box.root / "requirements.txt").symlink_to("requirements.txt")  # It hides no other manifest.
    assert box.refusal("Bash", command="./setup.sh") is None
    assert box.hook("PostToolUse-Bash") == {}
    box.write("web/package.json", '{"dependencies": {"left-pad": "1", "moment": "2"}}')
    told = box.hook("PostToolUseFailure-Bash")["hookSpecificOutput"]["additionalContext"]
    assert "moment was added to web/package.json" in told
    assert "left-pad" not in told
    assert box.hook("PostToolUse-Bash") == {}

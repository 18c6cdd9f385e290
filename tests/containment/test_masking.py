import base64
import json
import subprocess
import sys
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentguard.hooks.after_tool import masking_shell
from agentguard.state.masking import Secrets, known_secrets, without_secrets
from agentguard.state.project import Project

VALUE = "made-up-4be1c07a"
DOTENV = f"API_KEY={VALUE}\nPORT=8080\n"
MASKED = "API_KEY=[masked:API_KEY]\nPORT=8080\n"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCmadeup"
PRIVATE_KEY = f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n-----END PRIVATE KEY-----\n"


def shown(box, text):
    return without_secrets(text, Project(str(box.root)))


@pytest.mark.parametrize(
    ("name", "content", "secret"),
    [
        (".env", f"\ufeffexport TOKEN = '{VALUE}' # ours\r\n", VALUE),
        (".env.local", f"TOKEN={VALUE} # ours\r\n", VALUE),
        (".env", "DB_PASSWORD=hunter2\n", "hunter2"),
        (".env", "DB_PASSWORD=correct horse battery\n", "correct horse battery"),
        (".env", 'SECRET="qu\\"ote\\\\d pässword"\n', 'qu"ote\\d pässword'),
        (".env", f"STRIPE={VALUE}\n", VALUE),
        (".env", "SIGNING=MadeUpMadeUpOnlyLettersXyz\n", "MadeUpMadeUpOnlyLettersXyz"),
        (".env", "DATABASE_URL=postgres://app:p%40ss-made-up@db/app\n", "p@ss-made-up"),
        (".env", "REDIS_URL=redis://:made-up-pw@db\n", "made-up-pw"),
        (".env", "DB=Server=db;User Id=sa;Password=made-up-pw;\n", "made-up-pw"),
        (".env", "HOOK=https://example.com/T0/a1b2c3d4e5f6g7h8i9j0k1\n", "a1b2c3d4e5f6g7h8i9j0k1"),
        (".env", f'SIGNER="{PRIVATE_KEY}"\n', KEY_LINE),
        (".env", f"# OLD_TOKEN={VALUE}\n", VALUE),
        (".env", f'NAME="never closed\nTOKEN={VALUE}\n', VALUE),
        (".env", f"SIGNER={json.dumps(PRIVATE_KEY)}\n", KEY_LINE),
        ("apps/api/.env", DOTENV, VALUE),
        ("deploy/server.pem", PRIVATE_KEY, KEY_LINE),
        ("service-account.json", json.dumps({"private_key": PRIVATE_KEY}), KEY_LINE),
        (".npmrc", f"//registry.example.com/:_authToken={VALUE}\n", VALUE),
        ("config/master.key", "0123456789abcdef0123\n", "0123456789abcdef0123"),
        ("../../.netrc", f"machine example.com login me password {VALUE}\n", VALUE),
        ("../../.aws/credentials", f"[default]\naws_secret_access_key = {VALUE}\n", VALUE),
        ("../../.git-credentials", f"https://me:{VALUE}@example.com\n", VALUE),
        ("../../.git-credentials", f"https://{VALUE}@example.com\n", VALUE),
        ("../../.config/gh/hosts.yml", f"example.com:\n    oauth_token: {VALUE}\n", VALUE),
    ],
)
def test_a_secret_is_masked_alone_and_in_json(box, name, content, secret):
    box.write(name, content)
    for text in (f"<{secret}>", json.dumps(f"<{secret}>")[1:-1]):
        assert shown(box, text).startswith("<[masked:")
        assert shown(box, text).endswith("]>")


@pytest.mark.parametrize("secret", ["hunter2", "p@ss/w ö%rd~!?>>>???", KEY_LINE * 3])
def test_an_encoded_secret_is_masked(secret):
    secrets, raw = Secrets([("A", secret)]), secret.encode()
    whole = [quote(secret), quote(secret, "!"), quote_plus(secret), raw.hex(), raw.hex().upper()]
    assert {secrets.mask(f"?a={each}&") for each in whole} == {"?a=[masked:A]&"}
    for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes):
        for user in (b"", b"a:", b"me:", b"you:", b"x" * 53):
            for rest in (b"", b"\n", b"@db"):
                before, mask, after = secrets.mask(encode(user + raw + rest).decode()).partition(
                    "[masked:A]"
                )
                assert mask
                assert len(before) + len(after.rstrip("=\n")) <= len(user + rest) * 4 / 3 + 3
    other = base64.encodebytes(raw[:-2] + b"other").decode()
    assert secrets.mask(other) == other


def test_ordinary_settings_stay_readable(box, monkeypatch):
    settings = """
        PORT=8080 DEBUG=true NODE_ENV=production AWS_REGION=eu-central-1 APP_NAME=shop2go-backend
        MODEL=gpt-4o-mini-2024-07-18 API_URL=https://api.example.com/v2 TOKEN_TTL=3600000
        DB_USER=shopper DB_PASSWORD=shopper POSTGRES_PASSWORD=postgres KEY_FILE=./certs/dev.pem
        DATABASE_URL=postgres://postgres:postgres@localhost:5432/shop AUTH_PROVIDER=keycloak
        NEXT_PUBLIC_API_KEY=pk_4be1c07a4be1c07a SESSION_SECRET=as-in-the-sample MAX_TOKENS=100000
        AUTH_REQUIRED=enabled TZ=Europe/Berlin CLIENT_ID=4be1c07a4be1c07a
        REDIS=localhost:6379 BIND=0.0.0.0:8080 RUNTIME=python3.12-slim ADMIN=dev2024@example.com
    """
    text = "\n".join(settings.split())
    box.write(".env", text)
    box.write(".env.example", "SESSION_SECRET=as-in-the-sample\n")
    variables = {"SSH_AUTH_SOCK": "/run/agent.1", "GIT_CONFIG_KEY_0": "safe.directory"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    text += " ".join(variables.values())
    assert shown(box, text) == text


def test_variables_short_values_and_values_inside_others(box, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", f"{VALUE}-longer")
    box.write(".env", f"{DOTENV}PIN=4711\nPASSWORD=masked\n")
    said = shown(box, f"{VALUE}-longer {VALUE} PIN=4711, line 4711")
    assert said == "[masked:GITHUB_TOKEN] [masked:API_KEY] PIN=[masked:PIN], line 4711"


def test_a_secret_file_far_down_a_large_project_is_found_and_its_value_never_stored(box):
    for number in range(150):
        box.write(f"a{number}/file", "")
    box.write("z/deep/down/.env", DOTENV)
    box.start()
    assert [shown(box, DOTENV), shown(box, DOTENV)] == [MASKED, MASKED]
    assert VALUE not in box.read(".agentguard/secret-files.json")
    box.write(".env.local", "TOKEN=made-up-just-now")
    assert shown(box, "made-up-just-now") == "[masked:TOKEN]"


def test_the_config_says_which_files_are_secret(box):
    box.write(".agentguard.yaml", "secrets: {files: [vault.yml], allow: [.env.test]}")
    box.write("vault.yml", f"db:\n  password: {VALUE}\n")
    box.write(".env.test", "API_KEY=only-for-tests-1\n")
    assert known_secrets(Project(str(box.root))).keys == {"password"}


def test_each_host_gets_the_masked_output_in_its_own_form_and_the_journal_names_the_key(box):
    box.write(".env", DOTENV)
    box.start()
    response = {"file": {"content": DOTENV, "numLines": 2}, "type": "text"}
    call = {"tool_name": "Read", "tool_input": {"file_path": "log"}, "tool_response": response}
    replaced = box.hook("PostToolUse-Bash", **call)["hookSpecificOutput"]["updatedToolOutput"]
    assert replaced == {"file": {"content": MASKED, "numLines": 2}, "type": "text"}
    for host, name, response in [
        ("codex", "post_tool_shell", DOTENV),
        ("gemini", "after_tool_shell", {"llmContent": DOTENV}),
    ]:
        answer = box.hook(name, host, tool_response=response)
        assert answer["decision"] == "block"
        assert MASKED in answer["reason"]
    assert (
        "The model saw API_KEY"
        in box.hook("PostToolUseFailure-Bash", error=DOTENV)["systemMessage"]
    )
    assert box.hook("PostToolUse-Bash") == {}

    (journal,) = box.root.glob(".agentguard/sessions/*/journal.jsonl")
    events = map(json.loads, journal.read_text().splitlines())
    exposed = [(each["keys"], each["masked"]) for each in events if each["event"] == "exposed"]
    assert exposed == [(["API_KEY"], True)] * 3 + [(["API_KEY"], False)]


def test_an_output_of_10_megabytes_is_masked_though_gemini_sends_it_twice(box):
    box.write(".env", DOTENV)
    output = "a line of output\n" * 600_000 + DOTENV
    response = {"llmContent": output, "returnDisplay": output}
    reason = box.hook("after_tool_shell", "gemini", tool_response=response)["reason"]
    assert MASKED in reason[-1000:]
    assert len(reason) < 101_000


@pytest.mark.parametrize("mode", ["log", "off"])
def test_nothing_is_masked_where_the_secrets_guard_does_not_refuse(box, mode):
    box.write(".env", DOTENV)
    box.write(".agentguard.yaml", f"secrets: {{mode: {mode}}}")
    assert box.hook("PostToolUse-Bash", tool_response={"stdout": DOTENV}) == {}


@given(
    st.lists(
        st.sampled_from(["pässword1", "pässword1-long", "päss", "1p", "\n", "x"]), max_size=12
    ),
    st.integers(1, 9),
)
def test_a_stream_is_masked_alike_wherever_it_is_cut(parts, size):
    secrets = Secrets([("A", "pässword1"), ("B", "pässword1-long")])
    text, sent = "".join(parts), []
    output = masking_shell.MaskedOutput(secrets, sent.append)
    for start in range(0, len(text.encode()), size):
        output.write(text.encode()[start : start + size])
    output.flush()
    assert b"".join(sent).decode() == secrets.mask(text)


def test_the_masking_shell_keeps_bytes_and_exit_code_and_leaves_background_work_running(box):
    box.write(".env", DOTENV)
    script = (
        "(until [ -e go ]; do sleep 0.05; done; cat .env) & "
        r"printf '\377\0'; cat .env >&2; yes | head -1; exit 7"
    )
    program = [sys.executable, "-m", masking_shell.__name__, box.root, box.root]
    apart = box.call([*program, "sh", "-c", "echo out; cat .env >&2"])
    assert (apart.stdout, apart.stderr) == ("out\n", MASKED)
    together = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*program, "sh", "-c", script], **together) as shell:
        try:
            assert shell.wait(30) == 7
        finally:
            box.write("go", "")
        assert shell.stdout.read() == b"\xff\0" + f"{MASKED}y\n{MASKED}".encode()

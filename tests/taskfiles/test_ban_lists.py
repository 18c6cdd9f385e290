from pathlib import Path

import pytest

from agentguard.state.config.ban_document import ban_lists
from agentguard.state.config.ban_titles import may_have_title
from agentguard.state.config.bans import Ban


def banned(text):
    names = [f"{e.name} {e.versions}".strip() for each in ban_lists(text) for e in each.entries]
    assert may_have_title(text, "") or not names
    return ", ".join(names)


@pytest.mark.parametrize(
    ("title", "is_one"),
    [
        *((f"## {word} packages", True) for word in ("Forbidden", "Prohibited", "Disallowed")),
        ("### 🚫 4. Banned dependencies (do not install)", True),
        ("## Libraries to avoid", True),
        ("## Do NOT use", True),
        ("## Don\u2019t use these", True),
        ("Banned crates\n---", True),
        ("**Forbidden libraries:**", True),
        ("## Dependencies\n\nNever use:", True),
        ("## Allowed and banned packages\n- `zod`\n### Banned", True),
        ("## Allowed and banned packages", False),
        ("## Banned packages and their approved replacements", True),
        ("## Approved packages", False),
        ("## Forbidden commands", False),
        ("## Style\n\nAvoid:", False),
        ("## Never add dependencies without asking", False),
        ("Never add a dependency that is not one of these:", False),
        ("Do not install packages other than:", False),
    ],
)
def test_which_titles_open_a_ban_list(title, is_one):
    assert banned(f"# Rules\n\n{title}\n\n- `moment`\n\n## Next\n- `react`") == "moment" * is_one


@pytest.mark.parametrize(
    ("section", "names"),
    [
        (
            "- **Gulp, Grunt**: scripts do\n- **Bluebird / Q** - built in",
            "Gulp, Grunt, Bluebird, Q",
        ),
        (
            "- **Task queues:** Celery, RQ\n- **ORMs**: no `peewee`; use `sqlalchemy`",
            "Celery, RQ, peewee",
        ),
        ("- **Web frameworks other than FastAPI:** Flask or Django", "Flask, Django"),
        ("- **Axios**: `ky`, `got`\n- **Styled Components**: slow", "Axios, Styled-Components"),
        ("- **Date libraries**: Deprecated\n- **HTTP**: use `ky`\n- **Use instead**: `got`", ""),
        ("- `request` was replaced by `undici`\n- Anything that wraps `react`", "request"),
        ("- moment, deprecated\n- This is why\n- `zod` is fine\n- ✅ `ky`", "moment"),
        ("- ORMs (Prisma, TypeORM)\n- Date libraries such as `moment`", "Prisma, TypeORM, moment"),
        ("- HTTP clients (use `ky`)\n- Any ORM except `drizzle`\n- ORMs (`knex` only)", ""),
        ("- **No lodash**\n- Do **not** install `a` or `b` unless `c` fails", "lodash, a, b"),
        (
            "- Flask/Django\n- `next/router`\n- **@radix-ui/\\*** in apps",
            "Flask, Django, next/router, @radix-ui/*",
        ),
        (
            "### Alternative bundlers\n- `parcel`\n### Use instead\n- `b`\n#### More\n- `x`",
            "parcel",
        ),
        (
            "### ❌ Axios\n- **Use instead**: `ky`\n### `got`\n- `ky`\n### Why\n- Size",
            "Axios, got",
        ),
        (
            "Never add `a`, `b`. `c` is allowed.\n\n`d` and `e` must not ship. See `f`.",
            "a, b, d, e",
        ),
        ("```\na   b (old name)\nc  # use d\ne -> f\n# Use instead\ng\n```", "a, b, c, e"),
        (
            "```sh\n# ❌ never\nnpm i -D a b\n# ✅\nnpm i c\n```\n```js\nimport d from 'd';\n```",
            "a, b",
        ),
        ("| Banned reason | Library | Replacement |\n|-|-|-|\n| Slow | a | b |", "a"),
        ("| Area | Approved | Banned alternatives |\n|-|-|-|\n| Dates | a | b, c |", "b, c"),
        ("- Standalone `a`, legacy `b`\n- Tailwind CSS, c\n- `run/d.sh`", "a, b, Tailwind-CSS, c"),
        ("Never import:\n\na (use x), print() (use y),\nb", "a, b"),
        ("```ts\nrules: {\n  severity: 'error',\n}\n```", ""),
        ("```\nKits:\n├── Maps:\n│   ├── a / b   # big\n│   └── c\n```", "a, b, c"),
        ("- a\n\n❌ **MILDLY DISCOURAGED** (ask):\n- Big things", "a"),
        ("### Banned libraries\n- a\n### Banned practices\n- `eval`\n### Appeals\nAsk.", "a"),
        ("### Axios\nSlow.\n### Guidelines\nAsk.", "Axios"),
        ("- `ui` must not import `db`\n- `a` must not ship\n\n`db` may never call `ui`.", "a"),
        ("| Layer | Must not import |\n|-|-|\n| Billing | Reports |", ""),
        ("- **Stripe SDK**: we post forms\n- Vendor SDKs", "Stripe-SDK"),
        ("**`a` is banned.** It leaks.\n\n**Mind this.** Never add `b`.", "a, b"),
        ("**NO: Do NOT add these:**\n- a", "a"),
        (
            "Gulp, Grunt, Bower, task runners.\n\nSize, age, cost, upkeep all count.",
            "Gulp, Grunt, Bower",
        ),
        ("- **http**: clumsy\n- requests library (use httpx)", "http, requests"),
        ("| Instead of | Use |\n|-|-|\n| a | b |", "a"),
        ("| Name | Status |\n|-|-|\n| a | Banned |\n| b | Allowed |", "a"),
        ("| Package | Versions |\n|-|-|\n| a | < 4.1 |\n| b | all |", "a <4.1, b"),
        ("- `a@2`: move to 3\n- `b` < 8.17.1: a crash\n- `c>=1,<2`", "a 2, b <8.17.1, c >=1 <2"),
        ("- a v1 and v2\n- **b** (before 3.1)\n- `c` 2.x or older", "a 1 || 2, b <3.1, c <=2.x"),
        ("- `a`: versions below 2 leak\n- `b` `1.4.1`\n- `c` 4+", "a <2, b 1.4.1, c >=4"),
        ("- `a` (2 years stale)\n- `b` (300 KB)\n- `c`: 3 CVEs\n- `d` (v3 is ESM)", "a, b, c, d"),
    ],
)
def test_what_a_ban_list_names(section, names):
    assert banned(f"## Banned packages\n\n{section}\n") == names


@pytest.mark.parametrize(
    ("section", "names"),
    [
        ("```\nkiln -> shop\nkiln -> mail\n```", ""),
        ("- `a` → use `b`\n- `c` → use `b`, not `a`", "a, c"),
        ("- Kiln → shop\n- Shop → mail\n- `moment`", "moment"),
        ("- moment → dayjs\n- lodash → lodash/fp\n- a, b → c", "moment, lodash, a, b"),
    ],
)
def test_rules_between_the_projects_own_parts_ban_no_package(section, names):
    assert banned(f"## Forbidden dependencies\n\n{section}\n") == names


@pytest.mark.parametrize(
    ("entry", "covered", "spared"),
    [
        ("Moment.js", "moment moment.js", "moment-timezone"),
        ("Day.js", "dayjs", "days"),
        ("ExpressJS", "express", "expressive"),
        ("Chart.js", "chart.js", "chart"),
        ("Tailwind-CSS", "tailwindcss", "tailwind"),
        ("Stripe-SDK", "stripe stripe-sdk", "stripes"),
        ("dayjs", "dayjs", "day"),
    ],
)
def test_a_product_is_banned_by_its_name_on_npm(entry, covered, spared):
    assert all(Ban(entry).covers("npm", name) for name in covered.split())
    assert not Ban(entry).covers("npm", spared)


@pytest.mark.parametrize(
    ("ecosystem", "versions", "refused", "allowed"),
    [
        ("npm", "2", "2|2.6.1|^2.1|~2.0.0|2.x|<3|1 - 2", "3|^3|20|1.7|>=2|latest|"),
        ("npm", "<8.17.1", "7.5.0|^7|8.17.0|~8.16.0|<8.17.1", "8.17.1|8|^8.0.0|~8.17.0|*|"),
        ("npm", ">=4", "4|^4.1|>=3|next|", "3|^3.4|<4"),
        ("npm", "0.2 || 1.4.1", "^0.2.3|1.4.1", "^0.3|1.4.2"),
        ("pypi", ">=1 <2", "==1.26|<2|~=1.4|==1.*|>=1,<2", "==2|>=1|!=1.5|>1; python_version<'2'"),
        ("cargo", "<0.10.5", "0.9|=0.10.1", "0.10.1|1"),
        ("go", "<=1.9", "v1.9.3|v1.2.0-rc1", "v1.10.0|latest"),
    ],
)
def test_the_version_that_would_be_installed_is_judged(ecosystem, versions, refused, allowed):
    ban = Ban("a", versions=versions)
    requests = f"{refused}|{allowed}".split("|")
    assert [each for each in requests if ban.covers(ecosystem, "a", each)] == refused.split("|")


def test_the_start_says_what_was_read_and_the_guard_goes_by_version(box):
    manual = (Path(__file__).parents[2] / "docs/ban-lists.md").read_text(encoding="utf-8")
    example = manual.split("```")[1].removeprefix("markdown")
    box.write("AGENTS.md", f"{example}\n## Forbidden crates\n\nAsk first.\n")
    said = box.start().stdout
    assert "from AGENTS.md: moment, ws <8.17.1, Celery, Dramatiq, pypi:pycrypto." in said
    assert "no banned packages were found in AGENTS.md, under 'Forbidden crates'" in said
    assert "known crash" in box.refusal("Bash", command="npm i ws@7.5.0")
    assert box.refusal("Bash", command="npm i ws@8.18.0 dayjs") is None

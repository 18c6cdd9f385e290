"""Requests that do by a service's web API what its own tool would be refused."""

from __future__ import annotations

import re

from ....effects.kinds import Outside, Target, WipeData
from ...options import Options
from ..unknown import unknown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...call import Call

_FORGE = r"api\.github\.com|/api/v[34]/"
_CLOUD = (
    r"api\.(?:digitalocean|cloudflare|heroku|vercel|netlify|render|supabase|linode|vultr)\.com"
    r"|api\.(?:hetzner\.cloud|machines\.dev|fly\.io)|backboard\.railway\.|console\.neon\.tech"
    r"|\.googleapis\.com|management\.azure\.com|\.amazonaws\.com|\.firebaseio\.com"
)
# Elasticsearch, CouchDB and Qdrant, where the address ends at an index or a collection.
_WHOLE_INDEX = r":(?:9200|5984|6333/collections)/([^/?]+)/?(?:\?|$)"
_CLICKHOUSE = r":8123/?(?:\?|$)"
_EASILY_PUT_BACK = r"/(?:labels|reactions|assignees|requested_reviewers|comments|caches|starred)\b"
_FORGE_MUTATION = r"\b(?:merge|close)PullRequest|enablePullRequestAutoMerge|delete(?:Ref|Issue)\b"
_API_OPTIONS = "-X --method -f -F --field --raw-field -H --header -q --jq -t --input --hostname"


def forge(call: Call) -> None:
    """`gh` and `glab`."""
    unknown(call)
    if call.arguments[:2] in (["pr", "checkout"], ["mr", "checkout"]):
        call.world.repository_at(call.scope.folder).switch(None)
    options = Options(call.arguments, _API_OPTIONS)
    if options.operands[:1] == ["api"] and not options.has("--help"):
        fields = options.values("-f -F --field --raw-field")
        method = options.value("-X --method") or (
            "POST" if fields or options.has("--input") else "GET"
        )
        _at_a_forge(call, method.upper(), "".join(options.operands[1:2]), " ".join(fields))


def request(call: Call, method: str, url: str, body: str) -> None:
    if re.search(_FORGE, url):
        _at_a_forge(call, method, url, body)
    elif cloud := re.search(_CLOUD, url):
        if method == "DELETE" or re.search(r"(?s)mutation.{0,200}(?:[dD]elete|[dD]estroy)", body):
            call.reach(Outside("cloud", f"a request to delete at {cloud[0].strip('.')}"))
    elif method == "DELETE" and (index := re.search(_WHOLE_INDEX, url)):
        target = Target(call.program, call.scope.project_folder, [index[1]])
        call.reach(WipeData("deleting an index", target))
    elif re.search(_CLICKHOUSE, url):
        from .databases import follow_sql

        follow_sql(call, [body], Target(call.program, call.scope.project_folder, [url]))
    elif "/_delete_by_query" in url and "match_all" in body:
        target = Target(call.program, call.scope.project_folder, [url])
        call.reach(WipeData("deleting every document", target))


def _at_a_forge(call: Call, method: str, url: str, body: str) -> None:
    path = url.partition("?")[0].rstrip("/")
    is_of_a_request = re.search(r"/(?:pulls|merge_requests)/[^/]+$", path)
    if method == "DELETE" and not re.search(_EASILY_PUT_BACK, path):
        call.reach(Outside("forge", "a request to delete, by the forge's API"))
    elif method == "POST" and path.endswith("/releases") and not re.search(r"draft\W+true", body):
        call.reach(Outside("publish", "making a release, by the forge's API"))
    elif method != "GET" and (
        path.endswith(("/merge", "/merges", "/protection"))
        or (is_of_a_request and re.search(r"state\w*\W+close", body + url))
        or (path.endswith("graphql") and re.search(_FORGE_MUTATION, body))
    ):
        call.reach(Outside("forge", "changing a branch or a pull request, by the forge's API"))

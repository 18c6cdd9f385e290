"""Fuzzes the payload readers of all hosts: any input gets silence or JSON, and never "a bug".

python tests/fuzz/payloads.py SCRATCH -max_total_time=300 -rss_limit_mb=1024 -timeout=10
"""

import io
import json
import os
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["agentguard"]):
    from agentguard.hooks import dispatch, entry  # noqa: F401
    from agentguard.hooks import protocol as hosts
    from agentguard.hooks.after_tool import aftercare  # noqa: F401
    from agentguard.hooks.conversation import lifecycle  # noqa: F401
    from agentguard.hooks.guards import before_tool as tools  # noqa: F401

    DIALECTS = [hosts.dialect(name) for name in hosts.HOSTS]

from support.sandbox import PAYLOADS, Sandbox

ODD_VALUES = [None, True, 0, 1e308, "", "\0", "\udcff", "\ud800", "x" * 5000, [], [None], [{}], {}]


def mutated(value, choices):
    """Bytes that are changed at random seldom stay JSON, so values are changed instead."""
    if choices.ConsumeIntInRange(0, 24) == 1:
        return choices.PickValueInList([*ODD_VALUES, choices.ConsumeUnicode(12)])
    if isinstance(value, dict):
        kept = (key for key in value if choices.ConsumeIntInRange(0, 40) != 1)
        return {key: mutated(value[key], choices) for key in kept}
    return [mutated(each, choices) for each in value] if isinstance(value, list) else value


def answer(recorded, data):
    choices = atheris.FuzzedDataProvider(data)
    payload = json.dumps(mutated(choices.PickValueInList(recorded), choices)).encode()
    for dialect in DIALECTS:
        for raw in (payload, data):
            said = json.dumps(entry.respond(dialect, io.BytesIO(raw)))
            assert "bug in agentguard" not in said and "crashed" not in said, (said, raw)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(folder)
        box.write(".agentguard.yaml", "packages: {banned: [moment]}")
        box.start()
        os.environ.clear()
        os.environ.update(box.env)
        os.chdir(box.root)
        recorded = [
            box.payload(each.stem, each.parent.name) for each in sorted(PAYLOADS.glob("*/*"))
        ]
        atheris.Setup(sys.argv, lambda data: answer(recorded, data))
        atheris.Fuzz()

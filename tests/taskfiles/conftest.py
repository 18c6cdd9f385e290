from pathlib import Path

import pytest

from agentguard.orchestrator.taskfiles import read_task_file
from agentguard.state.errors import AgentguardError


@pytest.fixture
def read():
    """Reads content from a file whose name says nothing of its format."""

    def read(content, tag=None, name="list", **options):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_task_file(Path(name), tag, **options)

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, tag=None, **options):
        with pytest.raises(AgentguardError) as caught:
            read(content, tag, **options)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal

from pathlib import Path

import pytest

from agentguard.orchestrator.taskfiles import read_task_file
from agentguard.state.errors import AgentguardError


@pytest.fixture
def read():
    """Reads content from a file whose name says nothing of its format."""

    def read(content, tag=None):
        Path("list").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_task_file(Path("list"), tag)

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, tag=None):
        with pytest.raises(AgentguardError) as caught:
            read(content, tag)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return refusal

"""Fuzzes `read_task_file`: only AgentguardError may escape. Needs `pip install atheris`.

python tests/fuzz/task_files.py SCRATCH tests/taskfiles/samples -max_total_time=180
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["agentguard"]):
    from agentguard.orchestrator.taskfiles import loading, read_task_file  # noqa: F401
    from agentguard.state.errors import AgentguardError
    from agentguard.state.sessions.tasks import working_order


def read(path, data):
    path.write_bytes(data)
    try:
        found = read_task_file(path)
    except AgentguardError as error:
        message = str(error)
        assert message.startswith(f"{path}:") and "\n" not in message, message
        message.encode()
        return
    tasks = found.task_list.tasks
    ids = {task.id for task in tasks}
    assert len(ids) == len(tasks) > 0
    assert all(task.title and ids.issuperset(task.needs) for task in tasks)
    assert len(working_order(tasks)) == sum(task.status == "open" for task in tasks)
    json.dumps([asdict(found.task_list), found.remarks], ensure_ascii=False).encode()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, lambda data: read(Path(folder, "tasks"), data))
        atheris.Fuzz()

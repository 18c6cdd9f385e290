import subprocess
import uuid

import psutil

from agentguard.orchestrator.processes import end_tree


def test_a_group_is_ended_where_processes_cannot_be_listed(monkeypatch):
    def refuse():
        raise PermissionError("sysctl(KERN_PROC_ALL)")

    script = "(trap '' TERM; echo started; exec sleep 60) & wait"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE, process_group=0) as shell:
        shell.stdout.readline()
        monkeypatch.setattr(psutil, "pids", refuse)
        monkeypatch.setattr(psutil, "_ppid_map", refuse)
        end_tree(shell.pid, uuid.uuid4().hex)
        assert shell.communicate(timeout=30)[0] == b""  # The child holds the pipe while it lives.


def test_a_process_whose_environment_cannot_be_read_is_passed_over(monkeypatch):
    mark, environ = uuid.uuid4().hex, psutil.Process.environ
    odd, ours = (subprocess.Popen(["/bin/sleep", "60"], env={"MARK": mark}) for _ in range(2))

    def failing(process):
        if process.pid == odd.pid:
            raise SystemError("returned a result with an exception set")
        return environ(process)

    monkeypatch.setattr(psutil.Process, "environ", failing)
    try:
        end_tree(None, mark, "MARK")
        assert (ours.wait(30), odd.poll()) == (-15, None)
    finally:
        odd.kill()
        odd.wait()

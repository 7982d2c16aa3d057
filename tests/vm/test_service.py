"""runcage-server.service under a real systemd."""

import contextlib
import json
import shutil
import urllib.request
from pathlib import Path

import pytest

from harness import BUILD, TOP, execute, tool, wait_until

pytestmark = pytest.mark.systemd

UNIT = "runcage-server.service"
KEY = "e2b_" + "1" * 40


def request(path, body=None, method=None, headers={}):
    made = urllib.request.Request(
        f"http://127.0.0.1:7171{path}", body and json.dumps(body).encode(), method=method,
        headers={"X-API-Key": KEY, "Content-Type": "application/json", **headers})
    with urllib.request.urlopen(made, timeout=300) as response:
        return response.read().decode()


def is_up():
    with contextlib.suppress(OSError):
        return request("/health") == ""


def shown(name):
    return execute("systemctl", "show", "--value", "--property", name, UNIT).stdout.strip()


def keepers():
    return set(execute("pgrep", "--exact", "--runstates=S", "runcage-keeper",
                       check=False).stdout.split())


@pytest.fixture
def service(runtime):
    unit = Path("/run/systemd/system", UNIT)
    unit.write_text((TOP / "server" / UNIT).read_text().replace(
        "/usr/local/bin/runcage", f"{BUILD}/runcage --root {runtime.root} --criu {tool('criu')}"))
    Path("/etc/runcage").mkdir()
    Path("/etc/runcage/server.conf").write_text('OPTIONS="--listen 127.0.0.1:7171"\n')
    execute("systemctl", "daemon-reload")
    yield lambda *verb, **options: execute("systemctl", *verb, UNIT, timeout=300, **options)
    print(execute("journalctl", "--unit", UNIT).stdout)
    execute("systemctl", "stop", UNIT, timeout=300)
    unit.unlink()
    shutil.rmtree("/etc/runcage")


def test_a_sandbox_outlasts_a_stop_and_a_crash(service, runtime):
    assert service("start", check=False).returncode != 0, "there are no keys"
    Path("/etc/runcage/keys").write_text(KEY)
    service("start")
    wait_until(is_up, "the server")
    made = json.loads(request("/sandboxes", {"templateID": "base", "timeout": 1000}))
    id = made["sandboxID"]
    job = "sleep 10000 >/dev/null 2>&1 & echo $! >pid"
    runtime("session", "exec", id, "--", "sh", "-c", job)

    def job_runs():
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {
            "name": "run_command", "arguments": {"command": "cat /proc/$(cat pid)/comm"}}}
        return "sleep" in request("/mcp", call, headers={
            "E2b-Sandbox-Id": id, "X-Access-Token": made["envdAccessToken"]})

    others = keepers()
    service("stop")
    assert shown("Result") == "success"
    (listed,) = json.loads(runtime("session", "list", "--json").stdout)
    assert listed["status"] == "hibernated" and keepers() - others
    service("start")
    wait_until(is_up, "the server")
    assert job_runs()

    before, first = keepers(), shown("MainPID")
    service("kill", "--kill-whom=main", "--signal=KILL")
    wait_until(lambda: shown("MainPID") not in ("0", first) and is_up(), "systemd to restart it")
    assert keepers() == before and job_runs()
    request(f"/sandboxes/{id}", method="DELETE")
    assert not runtime.ids()

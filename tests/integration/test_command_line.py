"""A mistake on the command line gets one line that names it, and changes nothing."""

import json
import re
import shlex

import pytest

pytestmark = pytest.mark.not_in_vm

MISTAKES = {
    "help lst": 'did you mean "list"?',
    "ls": 'did you mean "list"?',
    "rm ID": 'did you mean "delete"?',
    "image rm x": 'did you mean "delete"?',
    "pool ls": 'did you mean "list"?',
    "snapshot rm x": 'did you mean "delete"?',
    "session rm ID": 'did you mean "close"?',
    "session ls": 'did you mean "list"?',
    "--log-format xml list": "is not text or json",
    "--rootless=yes list": "is not true, false or auto",
    "--log /missing/log list": "open the log /missing/log",
    "--profile '' explain": "is not untrusted, networked, service or oci",
    "list --format": "--format needs a value",
    "list --format xml": "is not table or json",
    "list --quiet=maybe": "is not true or false",
    "state": "usage: runcage state",
    "kill ID -9": "kill has no option -9",
    "sandbox --timeout 9999999h true": "is out of range",
    "spec --bundle /missing": "create /missing/config.json",
    "explain --bundle . ID": "not both",
    "events --interval 0 ID": "--interval must be more than 0",
    "ps ID -o comm": "no column PID",
    "update --memory 1.5 ID": "is not a size",
    "update --cpu-share -1 ID": "is not a whole number",
    "update --blkio-weight 70000 ID": "at most 1000",
    "update --mem-bw-schema MB:0=20 ID": "without linux.intelRdt",
    "pool create p --size 1 --ready /ready": "--bundle and --ready go together",
    "pool create p --size 1 --output out": "the members would share the folder",
    "pool claim p other --stdout /missing/log": "open /missing/log",
    "exec ID": "needs a command",
    "exec --cwd tmp ID true": "must be an absolute path",
    "exec --env NAME ID true": "expected NAME=VALUE",
    "exec --preserve-fds 1 ID true": "descriptor 3 is not open",
    "exec --pid-file /missing/pid ID sleep 1000": "write the pid file",
    "exec --pidfd-socket /missing ID sleep 1000": "send the pidfd",
}


def test_mistakes(runtime, bundle):
    container = runtime.start(bundle.args("sleep", "1000"), id="ID")
    before = runtime("explain", "--json", "ID").stdout
    for line, words in MISTAKES.items():
        message = runtime.fails(*shlex.split(line))
        assert words in message and len(message.splitlines()) == 1, (line, message)
    assert "needs hcaHandles" in runtime.fails("update", "-r", "-", "ID",
                                               input='{"rdma": {"card": {}}}')
    assert runtime("explain", "--json", "ID").stdout == before
    assert json.loads(runtime("ps", "--format", "json", "ID").stdout) == [container.pid]


@pytest.mark.parametrize("profile, left", [("oci", "max"), ("untrusted", "50")])
def test_update_takes_max_for_no_limit(runtime, bundle, profile, left):
    bundle.resources["pids"] = {"limit": 50}
    container = runtime.under(profile).start(bundle.args("sleep", "1000"))
    runtime("update", "--pids-limit", "max", "--memory", "max", container.id)
    assert (container.cgroup("pids") / "pids.max").read_text().strip() == left


def test_output_that_cannot_be_written_is_a_failure(runtime):
    with open("/dev/full", "w") as full:
        assert "write to standard output" in runtime.fails("features", stdout=full)


def test_a_damaged_pool_does_not_fail_the_list(runtime):
    (runtime.root / ".pools/damaged").mkdir(parents=True)
    (runtime.root / ".pools/damaged/pool.json").write_text("{")
    result = runtime("pool", "list", "--json")
    assert result.stdout == "[]\n" and "pool damaged: pool.json" in result.stderr
    assert "pool.json" in runtime.fails("pool", "status", "damaged")


@pytest.mark.parametrize("group", ["image", "pool", "session", "snapshot"])
def test_every_command_of_a_group_fails_with_125(runtime, group):
    names = re.findall(r"(?m)^  (\w+)", runtime(group, "--help").stdout)
    assert "list" in names
    for name in "bogus", *names:
        assert runtime(group, name, "--bogus", check=False).returncode == 125, name


def test_an_ordinary_user_is_told_that_pools_need_root(runtime, user):
    assert "pools need root" in runtime.as_user(user).fails("--criu", "/missing", "pool", "create",
                                                            "p", "--size", "1")

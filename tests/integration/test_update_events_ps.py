"""The commands that work on a running container's cgroup: update, events and ps."""

import json

import pytest

from harness import is_cgroup2, tool, wait_until
from harness.cgroups import ALLOCATE, COUNT_FORKS, MIB, on_this_host, values
from harness.process import TIMEOUT


@pytest.fixture
def container(oci, bundle):
    bundle.resources.update(memory={"limit": 64 * MIB, "swap": 96 * MIB}, pids={"limit": 50},
                            cpu={"quota": 80000, "period": 90000})
    return oci.start(bundle.args("sleep", "1000"))


def memory(limit, with_swap):
    return on_this_host(
        v1={"memory.limit_in_bytes": limit * MIB, "memory.memsw.limit_in_bytes": with_swap * MIB},
        v2={"memory.max": limit * MIB, "memory.swap.max": (with_swap - limit) * MIB})


def assert_holds(container, expected):
    assert values(container, expected) == expected


def test_each_option_of_update_reaches_the_cgroup_and_the_stored_config(oci, container):
    oci("update", "--memory", "200M", "--memory-swap", "300M", "--memory-reservation", "8M",
        "--cpu-quota", "70000", "--cpu-burst", "2000", "--cpu-share", "2048", "--cpuset-cpus", "0",
        "--cpuset-mems", "0", "--pids-limit", "10", container.id)

    assert_holds(container, on_this_host(
        v1={"cpu.cfs_quota_us": 70000,
            "cpu.cfs_period_us": 90000, "cpu.cfs_burst_us": 2000, "cpu.shares": 2048},
        v2={"memory.low": 8 * MIB, "cpu.max": "70000 90000", "cpu.max.burst": 2000,
            "cpu.weight": 174},
        both={**memory(200, 300), "cpuset.cpus": 0, "pids.max": 10}))
    assert 0 < int(container.sh(COUNT_FORKS)) < 10
    stored = json.loads(oci("explain", "--json", container.id).stdout)["linux"]["resources"]
    assert stored["memory"] == {"limit": 200 * MIB, "swap": 300 * MIB, "reservation": 8 * MIB}
    assert (stored["cpu"]["quota"], stored["cpu"]["period"]) == (70000, 90000)


def test_memory_and_swap_change_in_either_direction_and_alone(oci, container):
    for options, expected in [("--memory 16M --memory-swap 32M", memory(16, 32)),
                              ("--memory 24M", memory(24, 32)),
                              ("--memory-swap 40M", memory(24, 40))]:
        oci("update", *options.split(), container.id)
        assert_holds(container, expected)
    assert container.sh(f"{ALLOCATE}; echo $?") == "137"

    oci("update", "--memory", "-1", "--pids-limit", "-1", "--cpu-idle", "1", container.id)
    assert_holds(container, {"pids.max": "max", "cpu.idle": 1})
    container.sh(ALLOCATE)


def test_update_reads_resources_in_every_form(oci, container, tmp_path):
    file = tmp_path / "resources.json"
    forms = ["--resources -", "--resources=-", "-r -", f"--resources={file}", f"-r {file}"]
    for limit, form in enumerate(forms, 20):
        # As engines send it: zeros for what is not set, and device rules that are not meant.
        file.write_text(json.dumps({"pids": {"limit": limit}, "memory": {"limit": 0},
                                    "devices": [{"allow": False, "access": "rwm"}]}))
        oci("update", *form.split(), container.id, input=file.read_text())
        assert_holds(container, {"pids.max": limit})
    assert_holds(container, memory(64, 96))
    container.sh("cat /dev/null")


def test_a_failed_update_changes_nothing(oci, container):
    too_small = json.dumps({"memory": {"limit": 4096, "checkBeforeUpdate": True}})
    for options, text, words in [("--cpuset-cpus 9999 --memory 32M", "", "cpuset.cpus"),
                                 ("--memory lots", "", "--memory"),
                                 ("--memory 200M", "", "swap"),
                                 ("--l3-cache-schema L3:0=f", "", "intelRdt"),
                                 ("-r -", '{"pids": {"limit": "5"}}', "pids.limit"),
                                 ("-r -", too_small, "uses more than that")]:
        assert words in oci.fails("update", "--pids-limit", "7", *options.split(), container.id,
                                  input=text)
    assert_holds(container, {**memory(64, 96), "pids.max": 50})


def test_update_under_a_hardened_profile_lifts_no_limit(runtime, bundle):
    container = runtime.start(bundle.args("sleep", "1000"))
    runtime("update", "--pids-limit", "2048", "--memory", "-1", container.id)
    assert_holds(container, {**memory(512, 512), "pids.max": 256})

    runtime("update", "--memory", "600M", container.id)
    assert_holds(container, memory(600, 600))


@pytest.mark.parametrize("options", [
    pytest.param([], id="cgroupfs", marks=pytest.mark.not_in_vm),
    pytest.param(["--systemd-cgroup"], id="systemd", marks=pytest.mark.systemd)])
def test_an_update_during_hibernation_holds_afterwards(runtime, bundle, options):
    runtime = runtime.with_options("--criu", tool("criu"), *options)
    # A loop, since a restore interrupts a sleep, and not every busybox goes back to it.
    container = runtime.start(bundle.sh("while :; do sleep 1000; done"))
    runtime("pause", "--hibernate", container.id)
    runtime("update", "--pids-limit", "40", "--memory", "300M", container.id)
    container("resume")

    assert_holds(container, {**memory(300, 300), "pids.max": 40})


def test_a_stopped_container_has_no_updates_events_or_processes(oci, bundle):
    container = oci.start(bundle)
    container.wait_for("stopped")

    assert "not running" in oci.fails("update", "--pids-limit", "5", container.id)
    assert "not running" in oci.fails("events", "--stats", container.id)
    assert json.loads(oci("ps", "--format", "json", container.id).stdout) == []


def test_statistics_show_what_was_used(oci, container):
    container.sh(ALLOCATE)
    wait_until(lambda: "nr_periods 0" not in (container.cgroup("cpu") / "cpu.stat").read_text())
    event = json.loads(oci("events", "--stats", container.id).stdout)
    data = event["data"]

    assert (event["type"], event["id"]) == ("stats", container.id)
    assert data["pids"] == {"current": 1, "limit": 50}
    assert data["cpu"]["usage"]["total"] > 0
    assert data["cpu"]["throttling"]["periods"] > 0
    usage = data["memory"]["usage"]
    assert 0 < usage["usage"] < 48 * MIB <= usage["max"] <= usage["limit"] == 64 * MIB
    assert data["memory"]["swap"]["limit"] == 96 * MIB
    assert ("anon" if is_cgroup2() else "rss") in data["memory"]["raw"]
    assert data["cpuset"]["mems"][0] == 0


def events_while(oci, container, action):
    """The types of the events up to the end of the container, which `action` brings about."""
    log = oci.folder / "events"
    with log.open("w") as output:
        listener = oci.spawn("events", "--interval", "200ms", container.id, stdout=output)
    wait_until(log.read_text, "the first statistics")
    action()
    assert listener.wait(TIMEOUT) == 0
    events = list(map(json.loads, log.read_text().splitlines()))
    assert {event["id"] for event in events} == {container.id}
    return {event["type"] for event in events}


def test_events_report_running_out_of_memory(oci, container):
    def run_out():
        assert container.sh(f"{ALLOCATE}; echo $?") == "137"
        container("kill", "KILL")

    oci("update", "--memory", "24M", "--memory-swap", "24M", container.id)
    assert events_while(oci, container, run_out) == {"stats", "oom"}


def test_the_end_of_a_container_is_not_taken_for_running_out_of_memory(oci, container):
    assert events_while(oci, container, container.delete) == {"stats"}


def test_ps_lists_the_processes_of_the_container_alone(oci, bundle):
    container = oci.start(bundle.sh("sleep 1001 & echo up; wait; : \x1b[2J"))
    container.wait_for_output("up")
    pids = json.loads(oci("ps", "--format", "json", container.id).stdout)
    assert len(pids) == 2 and container.pid in pids

    heading, *rows = container("ps").stdout.splitlines()
    assert heading.split()[:2] == ["UID", "PID"]
    assert sorted(int(row.split()[1]) for row in rows) == pids
    assert "\x1b" not in "".join(rows)
    assert container("ps", "-e", "-o", "pid").stdout.split() == ["PID", *map(str, pids)]
    assert "no column PID" in oci.fails("ps", container.id, "-o", "comm")
    assert "yaml" in oci.fails("ps", "--format", "yaml", container.id)

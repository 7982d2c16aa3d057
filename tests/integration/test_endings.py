"""`explain` says why a container has ended, also once it has been deleted."""

import json
import resource

import pytest

from harness import tool
from harness.endings import HOG, SWARM, end_of, fate

pytestmark = pytest.mark.not_in_vm
ENTRY_BYTES = 512


@pytest.mark.parametrize("limits, script, expected, words", [
    ({"timeout": "500ms"}, "sleep 600", ("timeout", 137, ["timeout"]), "time limit of 500ms"),
    ({"pids": 8}, SWARM, ("exit", 2, ["pids"]), "task limit of 8 processes and threads"),
    ({"memory": "16M"}, HOG, ("memory", 137, ["memory"]), "out of memory at 16 MiB"),
    ({"memory": "16M"}, "tail /dev/zero; exit 0", ("exit", 0, ["memory"]), "memory at 16 MiB"),
], ids=["time", "tasks", "memory", "a child's memory"])
def test_a_limit_is_named_with_the_profile_that_set_it(runtime, bundle, limits, script, expected,
                                                       words):
    limited = runtime.under({"limits": limits})
    assert limited.run(bundle.sh(script), id="c", check=False).returncode == expected[1]
    report = end_of(runtime, "c")
    assert fate(report) == expected
    reason, = report["reasons"]
    assert f"{words}, which runcage set under the profile {limited.profile}" in reason
    assert f"\n- {reason}\n" in runtime("explain", "c").stdout
    assert json.loads(runtime("explain", "--json", "c").stdout) == report
    runtime.assert_clean()


def test_a_limit_of_its_own_is_not_put_down_to_the_profile(runtime, bundle):
    bundle.linux["resources"] = {"pids": {"limit": 8}}
    runtime.run(bundle.sh(SWARM), id="c", check=False)
    assert end_of(runtime, "c")["reasons"] == [
        "reached the task limit of 8 processes and threads, which is the container's own limit"]


@pytest.mark.smoke
def test_a_reused_id_gives_its_latest_container(runtime, bundle):
    assert "does not exist" in runtime.fails("explain", "c")
    for status in 3, 0:
        runtime.run(bundle.sh(f"exit {status}"), id="c", check=False)
        assert fate(end_of(runtime, "c")) == ("exit", status, [])
        assert f"It exited with status {status}." in runtime("explain", "c").stdout

    running = runtime.start(bundle.args("sleep", 600), id="c")
    assert "has not ended: it is running" in runtime.fails("explain", "--ending", "c")
    assert "It exited" not in running("explain").stdout
    running.delete()
    assert fate(end_of(runtime, "c")) == ("delete", None, [])

    complaint = runtime.refuses(bundle.args("nonesuch"))
    runtime.fails("run", "--bundle", bundle.path, "c")
    report = end_of(runtime, "c")
    assert report["cause"] == "start" and report["reasons"][0] in complaint
    assert runtime.ids() == []


def test_one_that_has_stopped_says_the_same_before_and_after_its_delete(runtime, bundle):
    runtime.under({"limits": {"pids": 8}}).run(bundle.sh(SWARM), "--keep", id="c", check=False)
    before = end_of(runtime, "c")
    assert (before["deleted"], fate(before)) == (None, ("exit", 2, ["pids"]))
    text = runtime("explain", "c").stdout
    assert "changes these fields" in text and "reached the task limit" in text
    assert "ociVersion" in json.loads(runtime("explain", "--json", "c").stdout)
    runtime("delete", "c")
    after = end_of(runtime, "c")
    assert after["deleted"] and {**after, "deleted": None} == before


def test_a_failed_wake_counts_only_until_one_succeeds(runtime, bundle):
    runtime = runtime.with_options("--criu", tool("criu"))
    for mended in False, True:
        container = runtime.start(bundle.args("sleep", 600))
        container("pause", "--hibernate")
        record = json.loads((runtime.root / container.id / "state.json").read_text())
        inventory = runtime.root / record["hibernation"]["image"] / "inventory.img"
        inventory.rename(runtime.folder / "aside")
        runtime.fails("resume", container.id)
        if mended:
            (runtime.folder / "aside").rename(inventory)
            container("resume")
        container.delete()
        report = end_of(runtime, container.id)
        assert report["cause"] == ("delete" if mended else "wake")
        assert ("inventory.img is missing" in str(report["reasons"])) != mended


def test_only_an_engines_id_has_short_forms(runtime, bundle):
    gone, there = "abcd01" + "0" * 58, "abcd02" + "0" * 58
    for id in gone, "web-server":
        runtime.run(bundle.args("true"), id=id)
    runtime.create(bundle, id=there)
    assert end_of(runtime, "abcd01")["id"] == gone
    assert "changes these fields" in runtime("explain", "abcd02").stdout
    assert "more than one id" in runtime.fails("explain", "abcd")
    assert "does not exist" in runtime.fails("explain", "web-s")


def test_the_longest_id_leaves_room_for_its_limits(runtime, bundle):
    runtime.under({"limits": {"pids": 8}}).run(bundle.sh(SWARM), id="i" * 255, check=False)
    assert fate(end_of(runtime, "i" * 255)) == ("exit", 2, ["pids"])


def test_the_latest_thousand_are_kept_while_many_end_at_once(runtime, bundle):
    """Copies of a real entry stand for most of the containers."""
    runtime.run(bundle.args("true"), id="n0000")
    history = runtime.root / ".endings"
    entry = history.read_bytes()

    def add(numbers):
        with history.open("ab") as file:
            file.writelines(entry.replace(b"n0000", b"n%04d" % number) for number in numbers)

    def run_at_once(numbers):
        runs = [runtime.spawn("run", "--bundle", bundle.path, f"n{n:04}") for n in numbers]
        assert [run.wait() for run in runs] == [0] * len(runs)
        assert [end_of(runtime, f"n{n:04}")["exit_status"] for n in numbers] == [0] * len(runs)

    add(range(1, 990))
    run_at_once(range(990, 1010))
    assert end_of(runtime, "n0000")
    add(range(1010, 2010 - (history.stat().st_size // ENTRY_BYTES if history.exists() else 0) - 1))
    run_at_once([2010])
    assert "does not exist" in runtime.fails("explain", "n0000")
    assert end_of(runtime, "n1010")
    assert sum(path.stat().st_size for path in runtime.root.glob(".endings*")) == 1000 * ENTRY_BYTES


def test_an_entry_of_version_1_is_read(runtime):
    runtime.root.mkdir()
    fields = "1", "old", "2026-01-02T03:04:05Z", "137", "timeout", "? timeout", "first", "second"
    (runtime.root / ".endings").write_text("\0".join(fields).ljust(ENTRY_BYTES, "\0"))
    assert end_of(runtime, "old") == {
        "id": "old", "deleted": "2026-01-02T03:04:05Z", "cause": "timeout", "exit_status": 137,
        "limits_hit": ["timeout"], "counters_lost": True, "reasons": ["first", "second"]}


def test_a_damaged_history_stops_no_delete_and_spoils_no_later_entry(runtime, bundle, tmp_path):
    runtime.run(bundle.args("true"), id="future")
    history = runtime.root / ".endings"
    entry = history.read_bytes()
    history.write_bytes(b"2" + entry[1:] + b"\xff" * 700 + entry.replace(b"future", b"\x1b[2Jxx"))
    runtime.run(bundle, id="c")
    assert fate(end_of(runtime, "c")) == ("exit", 0, [])
    assert "does not exist" in runtime.fails("explain", "future")

    history.write_bytes(entry * 100)
    runtime.run(bundle, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (32768,) * 2))

    history.unlink()
    (tmp_path / "target").touch()
    history.symlink_to(tmp_path / "target")
    runtime.run(bundle)
    assert (tmp_path / "target").read_bytes() == b""
    runtime.assert_clean()


def test_an_ordinary_user_has_a_history_even_if_root_began_it(runtime, bundle, user):
    users = runtime.as_user(user)
    users.create(bundle.rootless(user).sh("exit 3"), id="first")
    runtime("--root", users.root, "delete", "--force", "first")
    users.run(bundle, id="second", check=False)
    assert [end_of(users, id)["cause"] for id in ("first", "second")] == ["delete", "exit"]

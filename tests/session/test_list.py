"""session list."""

import json


def listed(runtime):
    return json.loads(runtime("session", "list", "--json").stdout)


def test_it_shows_each_status_and_wakes_nothing(open_session, runtime, bundle):
    assert runtime("session", "list", "--json").stdout == "[]\n"
    sessions = {status: open_session() for status in ("running", "frozen", "hibernated", "stopped")}
    sessions["frozen"]("pause", "--freeze")
    sessions["hibernated"]("pause", "--hibernate")
    sessions["stopped"]("kill", "KILL")
    sessions["stopped"].wait_for("stopped")
    runtime.start(bundle.sh("sleep 600"))

    rows = sorted(({"id": session.id, "status": status, "image": None, "storage": "memory",
                    "isolation": "namespaces", "created": session.state()["created"]}
                   for status, session in sessions.items()), key=lambda row: row["id"])
    assert listed(runtime) == rows
    assert [line.split() for line in runtime("session", "list").stdout.splitlines()] == [
        [key.upper() for key in rows[0]], *([cell or "-" for cell in row.values()] for row in rows)]
    assert (sessions["frozen"].paused, sessions["hibernated"].paused) == ("frozen", "hibernated")


def test_it_shows_the_storage_and_the_tier(open_session, runtime, tier):
    open_session("--storage", "disk")
    assert [(row["image"], row["storage"], row["isolation"]) for row in listed(runtime)] == [
        (None, "disk", tier)]


def test_a_damaged_session_hides_no_other(open_session, runtime):
    damaged, sound = open_session(), open_session()
    record = runtime.root / damaged.id / "state.json"
    whole = record.read_text()
    record.write_text(whole[:20])
    result = runtime("session", "list", "--json")
    record.write_text(whole)
    assert [row["id"] for row in json.loads(result.stdout)] == [sound.id]
    assert damaged.id in result.stderr

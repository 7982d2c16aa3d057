"""What `session list` says of the sessions that a reboot has left."""

import json


def test_it_tells_which_have_their_memory(open_session, runtime, host):
    asleep, awake = (open_session("--storage", "disk") for _ in range(2))
    asleep("pause", "--hibernate")
    host.reboot()
    rows = json.loads(runtime("session", "list", "--json").stdout)
    assert {row["id"]: row["status"] for row in rows} == {asleep.id: "hibernated",
                                                          awake.id: "files-only"}
    for session in asleep, awake:
        session.call("close")

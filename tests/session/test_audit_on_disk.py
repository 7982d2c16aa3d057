"""The audit log of a session whose root is its own."""

import json

from harness import wait_until


def test_changes_anywhere_in_the_root_are_logged(open_session, tmp_path):
    log = tmp_path / "audit.jsonl"
    session = open_session("--user", "root", "--storage", "disk", "--disk", "32M", "--audit", log)

    def lines(event):
        return [line for line in map(json.loads, log.read_text().splitlines())
                if line["event"] == event]

    def expect(*changes):
        wait_until(lambda: set(changes) <= {(line["path"], line["change"])
                                            for line in lines("file")}, f"{changes}")

    session.sh("mkdir -p /opt/a/b; echo >/opt/a/b/new; echo >>/etc/passwd; chmod 600 /etc/group")
    expect(("/opt", "created"), ("/opt/a/b/new", "created"), ("/etc/passwd", "written"),
           ("/etc/group", "attributes"))
    session.rest()
    session.sh("mv /opt/a/b/new /moved; rm /etc/nsswitch.conf; touch /dev/shm/in-memory")
    expect(("/opt/a/b/new", "moved_from"), ("/moved", "moved_to"),
           ("/etc/nsswitch.conf", "deleted"), ("/dev/shm/in-memory", "created"))

    session.sh("! cat /dev/zero >/opt/large")
    session.call("close")
    assert [line["limit"] for line in lines("limit")] == ["disk"]

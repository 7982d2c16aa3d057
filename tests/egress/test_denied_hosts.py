"""The verdict says what egress refused during the call."""

import json

from harness.sessions import open_session, tidy, validator  # noqa: F401


def denied(verdict):
    return [(each["host"], each["port"], each["reason"]) for each in verdict["denied_hosts"]]


def test_a_sandbox_is_told_why(runtime, site):
    def verdict(*options):
        return json.loads(runtime("sandbox", "--json", *options, "--", "curl", "-s", "other.test",
                                  "other.test", "allowed.test/hello", check=False).stdout)

    assert verdict()["denied_hosts"] is None
    assert denied(verdict("--allow-host", "allowed.test")) == [
        ("other.test", None, "the name is not allowed"),
        ("allowed.test", 80, "the address is not globally reachable")]
    assert denied(verdict("--allow-host", "*.test", "--allow-private", site.range)) == []


def test_each_call_gets_its_own_and_the_latest(open_session, site):  # noqa: F811
    session = open_session("--python", "--allow-host", "allowed.test")
    look_up = ("import socket\nfor n in range({}):\n    try: socket.gethostbyname(f'h{{n}}.test')\n"
               "    except OSError: pass").format
    session.call("eval", look_up(3))
    assert denied(session.eval("1")) == []
    assert [host for host, _, _ in denied(session.eval(look_up(2)))] == ["h0.test", "h1.test"]
    flood = denied(session.eval(look_up(500)))
    assert (len(flood), flood[-1][0]) == (100, "h499.test")

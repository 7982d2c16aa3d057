"""Look-ups with AI_ADDRCONFIG, which glibc answers only in a family that has an address."""

import pytest

# getent asks with that flag.
LOOK_UPS = "; ".join(f"getent {question} >/dev/null && echo found || echo missing" for question in [
    "ahostsv4 allowed.test", "ahosts allowed.test", "ahostsv6 allowed.test", "ahostsv4 localhost",
    "ahosts ::1", "ahostsv4 other.test"])
ANSWERS = ["found"] * 5 + ["missing"]


@pytest.mark.parametrize("rootless", [False, True], ids=["root", "user"])
def test_an_allowed_name_is_found_in_each_family(runtime, user, rootless):
    sandbox = runtime.as_user(user) if rootless else runtime
    result = sandbox("sandbox", "--allow-host", "allowed.test", "sh", "-c", LOOK_UPS)
    assert result.stdout.split() == ANSWERS


def test_there_is_still_no_way_out(runtime, site):
    script = f"tail -n +2 /proc/net/route; curl -s {site.address}; echo $?"
    result = runtime("sandbox", "--allow-host", "allowed.test", "--allow-private", site.range,
                     "sh", "-c", script)
    assert result.stdout == "7\n", "no route is listed, and curl cannot connect"


@pytest.mark.usefixtures("criu")
def test_it_is_found_after_a_hibernation_and_in_a_fork(runtime):
    runtime("session", "open", "original", "--allow-host", "allowed.test")
    runtime("pause", "--hibernate", "original")
    runtime("session", "fork", "original", "copy")
    for session in "original", "copy":
        result = runtime("session", "exec", session, "--", "sh", "-c", LOOK_UPS)
        assert result.stdout.split() == ANSWERS

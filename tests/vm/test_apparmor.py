"""process.apparmorProfile, against the kernel's AppArmor."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from harness import BUILD, TOP, execute

pytestmark = pytest.mark.apparmor

RULES = """
profile runcage-strict flags=(attach_disconnected) {
    file, capability, network, signal,
    deny /etc/group r,
}
profile runcage-loose flags=(attach_disconnected) {
    file, capability, network, signal,
}
"""
REPORT = "cat /proc/self/attr/current; cat /etc/group >/dev/null && echo read || echo denied"
STRICT = "runcage-strict (enforce)\ndenied"


@pytest.fixture(scope="module", autouse=True)
def loaded_profiles():
    execute("apparmor_parser", "--replace", "--skip-cache", input=RULES)


@pytest.fixture
def confined(bundle):
    bundle.process["apparmorProfile"] = "runcage-strict"
    return bundle


@pytest.mark.parametrize("profile", ["oci", "untrusted"])
def test_the_profile_is_enforced(runtime, bundle, profile):
    assert runtime.under(profile).sh(bundle, REPORT) == "unconfined\nread"
    bundle.process["apparmorProfile"] = "runcage-strict"
    assert runtime.under(profile).sh(bundle, REPORT) == STRICT


def test_it_holds_without_no_new_privileges_and_for_any_user(oci, confined):
    confined.process.update(noNewPrivileges=False, user={"uid": 1000, "gid": 1000})
    assert oci.sh(confined, REPORT) == STRICT


def test_it_holds_in_a_user_namespace(runtime, confined):
    assert runtime.sh(confined.user_namespace(), REPORT) == STRICT


def test_it_holds_for_an_ordinary_user(runtime, confined, user):
    assert runtime.as_user(user).sh(confined.rootless(user), REPORT) == STRICT


def test_it_holds_when_the_config_mounts_no_proc(oci, confined):
    confined.config["mounts"] = [m for m in confined.config["mounts"] if m["type"] != "proc"]
    assert oci.sh(confined, "cat /etc/group >/dev/null || echo denied") == "denied"


def test_unconfined_is_accepted(oci, bundle):
    bundle.process["apparmorProfile"] = "unconfined"
    assert oci.sh(bundle, REPORT) == "unconfined\nread"


def test_a_profile_that_is_not_loaded_is_an_error(oci, bundle):
    bundle.process["apparmorProfile"] = "not-loaded"
    assert "not-loaded" in oci.refuses(bundle)


def test_exec_gets_the_containers_profile_or_the_one_it_names(oci, confined, tmp_path):
    container = oci.start(confined.args("sleep", "1000"))
    assert container.sh(REPORT) == STRICT

    named = oci("exec", "--apparmor", "runcage-loose", container.id, "sh", "-c", REPORT)
    assert named.stdout == "runcage-loose (enforce)\nread\n"

    process = tmp_path / "process.json"
    process.write_text(json.dumps(confined.sh(REPORT).process))
    assert oci("exec", "--process", process, container.id).stdout == STRICT + "\n"


def test_features_reports_apparmor(oci):
    assert json.loads(oci("features").stdout)["linux"]["apparmor"]["enabled"]


@contextlib.contextmanager
def loaded(rules):
    execute("apparmor_parser", "--replace", "--skip-cache", input=rules)
    try:
        yield
    finally:
        execute("apparmor_parser", "--remove", "--skip-cache", input=rules)


def shipped_profile():
    text = (TOP / "examples/apparmor/runcage").read_text()
    return loaded(text.replace("/usr/local/bin", str(BUILD.resolve())))


# What Ubuntu's kernel puts the maker of a user namespace under. Here aa-exec has to do that.
LIKE_UBUNTU = """abi <abi/4.0>,
profile like-ubuntu flags=(attach_disconnected) {
    userns, network, signal, ptrace, unix, mount, umount, pivot_root,
    /{,**} rwlkm,
    /** pix,
    deny capability,
}
"""


def test_doctor_sees_denied_capabilities_and_the_shipped_profile_mends_that(runtime, user):
    def doctor():
        result = user.execute("aa-exec", "-p", "like-ubuntu", "--", "env",
                              *runtime.as_user(user).argv("doctor", "--json"), check=False)
        return json.loads(result.stdout)

    with loaded(LIKE_UBUNTU):
        denied = doctor()
        with shipped_profile():
            mended = doctor()
    assert "examples/apparmor" in denied["user namespaces"]["advice"]
    for check in "user namespaces", "containers":
        assert (denied[check]["ok"], mended[check]["ok"]) == (False, True), (denied, mended)


LIKE_AN_ENGINES = """include <tunables/global>
profile like-an-engines flags=(attach_disconnected) {
    include <abstractions/base>
    file, capability, network,
}
"""


def test_under_the_shipped_profile_it_still_signals_an_engines_container(oci, bundle):
    peer = Path("/etc/apparmor.d/abstractions/base.d/runcage-peer")
    bundle.args("sleep", "1000").process["apparmorProfile"] = "like-an-engines"
    with shipped_profile(), loaded(LIKE_AN_ENGINES):
        container = oci.start(bundle)
        assert "Permission denied" in oci.fails("kill", container.id, "TERM")
        peer.parent.mkdir(exist_ok=True)
        shutil.copy(TOP / "examples/apparmor/runcage-peer", peer)
        try:
            execute("apparmor_parser", "--replace", "--skip-cache", input=LIKE_AN_ENGINES)
        finally:
            peer.unlink()
        container("kill", "TERM")
        assert container.sh("echo entered") == "entered"
        container.delete()

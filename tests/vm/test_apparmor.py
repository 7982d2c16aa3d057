"""process.apparmorProfile, against the kernel's AppArmor."""

import json

import pytest

from harness import execute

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

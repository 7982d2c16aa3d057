"""What the audit log says that a profile has stopped, or with "enforce": false would have."""

import json

import pytest

from harness import execute

SIX = [f"CAP_{name}" for name in "CHOWN DAC_OVERRIDE FOWNER KILL SETGID SETUID".split()]


@pytest.fixture
def dry(runtime, log):
    return runtime.under({"enforce": False, "audit": log})


@pytest.fixture
def bundle(bundle):
    """With a folder and a file that belong to another user."""
    (bundle.rootfs / "srv/data").mkdir(parents=True, mode=0o700)
    (bundle.rootfs / "srv/data/secret").write_text("secret")
    execute("chown", "-R", "1000:1000", bundle.rootfs / "srv/data")
    return bundle


def seen(log, event, *keys, **fields):
    return {tuple(line.get(key) for key in keys) for line in log.lines(event, **fields)}


def suggested(runtime, log):
    return json.loads(runtime("profile", "suggest", log).stdout)


@pytest.mark.full_in_vm
def test_refused_writes_and_capabilities_are_logged(runtime, log, bundle):
    script = """echo >/etc/new; cd /srv; echo >relative; echo >/tmp/file; chown 1 /tmp/file
                cat /srv/data/secret; su agent -c true; sleep 600"""
    container = runtime.under({"audit": log}).start(bundle.writable().grant(*SIX).sh(script))
    log.wait_for("capability_denied", capability="CAP_SETGID")
    log.wait_for("write_denied", path="/srv/relative")
    assert seen(log, "write_denied", "path", "mount", "folder", "needs") == {
        ("/etc/new", "/", "/etc", "writablePaths"), ("/srv/relative", "/", "/srv", "writablePaths")}
    assert seen(log, "capability_denied", "capability", "name", "path") == {
        ("CAP_CHOWN", "chown", "/tmp/file"), ("CAP_DAC_OVERRIDE", "cat", "/srv/data/secret"),
        ("CAP_SETGID", "su", None)}
    container("delete", "--force")

    log.path.unlink()
    lenient = runtime.under({"extends": "service", "audit": log})
    assert lenient.run(bundle.sh(script.removesuffix("; sleep 600"))).stderr == ""
    assert not log.lines("write_denied") and not log.lines("capability_denied")


def test_refusals_are_seen_in_a_user_namespace_and_after_a_hibernation(runtime, log, bundle, criu):
    profile = {"audit": log, "userNamespace": True}
    container = runtime.under(profile).start(bundle.args("sleep", "600"))
    container("pause", "--hibernate")
    container("resume")
    container.sh("touch /etc/new; chown 1 /tmp; true")
    log.wait_for("write_denied", path="/etc/new", folder="/etc")
    log.wait_for("capability_denied", capability="CAP_CHOWN")


def test_only_root_is_said_to_lack_a_capability(runtime, log, bundle):
    bundle.process["user"] = {"uid": 65534, "gid": 65534}
    result = runtime.under({"audit": log}).run(bundle.args("cat", "/srv/data/secret"), check=False)
    assert "Permission denied" in result.stderr and not log.lines("capability_denied")


@pytest.mark.in_vm
def test_a_dry_run_runs_as_written_and_logs_what_would_be_stopped(dry, runtime, log, bundle):
    script = """set -e; echo >/etc/new; echo >/tmp/file; chown 1 /tmp/file; cat /srv/data/secret
                su agent -c true; unshare -U true"""
    bundle.writable().grant(*SIX).sh(script)
    assert dry.run(bundle).stdout == "secret"
    assert log.lines("start", enforced=False)
    assert seen(log, "would_deny", "path", "folder", what="write") == {("/etc/new", "/etc")}
    assert seen(log, "would_deny", "capability", "name", what="capability") == {
        ("CAP_CHOWN", "chown"), ("CAP_DAC_OVERRIDE", "cat"), ("CAP_SETGID", "su"),
        ("CAP_SETUID", "su")}
    assert seen(log, "would_deny", "syscall", what="syscall") == {("unshare",)}
    assert log.lines("would_deny", what="config", field="root.readonly", asked="false",
                     given="true", refused=False)

    profile = suggested(runtime, log)
    assert profile == {
        "extends": "untrusted", "writablePaths": ["/etc"], "allowSyscalls": ["unshare"],
        "capabilities": ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_SETGID", "CAP_SETUID"]}
    assert runtime.under(profile).run(bundle).stdout == "secret"
    assert runtime.run(bundle, check=False).returncode == 1


@pytest.mark.in_vm
def test_runcages_own_work_is_not_taken_for_the_workloads(dry, runtime, log, bundle):
    container = dry.start(bundle.writable().grant(*SIX).args("sleep", "600"))
    runtime("exec", "--user", "1000", container.id, "true")
    container.sh("echo >/dev/stderr")
    container("delete", "--force")
    log.wait_for("exit")
    assert seen(log, "would_deny", "what") == {("config",)}
    assert suggested(runtime, log) == {"extends": "untrusted"}


def test_a_config_that_would_be_refused_runs(dry, runtime, log, bundle):
    bundle.grant("CAP_SYS_NICE").without_namespace("ipc")
    assert dry.sh(bundle, "renice -n -1 $$ && echo ran") == "ran"
    assert ("linux.namespaces[ipc]",) in seen(log, "would_deny", "field", refused=True)
    result = runtime("profile", "suggest", log, check=False)
    assert result.returncode == 2 and "the host's ipc namespace is refused" in result.stderr
    assert json.loads(result.stdout)["capabilities"] == ["CAP_SYS_NICE"]


def test_a_folder_that_is_too_large_to_copy_needs_a_writable_root(dry, runtime, log, bundle):
    grow = "head -c 2000000 /dev/zero >/srv/grown"
    dry.sh(bundle.writable(), grow)
    assert suggested(runtime, log)["writablePaths"] == ["/srv"]
    dry.sh(bundle, "echo >/srv/more")
    assert suggested(runtime, log) == {"extends": "untrusted", "readonlyRoot": False}


def test_a_server_a_limit_and_a_set_id_bit(runtime, log, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/volume").sh("""set -e; httpd -p 8080
        dd if=/dev/zero of=/dev/null bs=40M count=1; touch /volume/file; chmod u+s /volume/file""")
    small = {"limits": {"memory": "16M", "cpus": 0.5}}
    runtime.under({**small, "enforce": False, "audit": log}).run(bundle)
    assert log.lines("would_deny", what="listen", port=8080)
    assert log.lines("would_deny", what="set_id", name="chmod")
    assert log.lines("would_deny", what="limit", limit="memory", given=16 << 20)
    assert suggested(runtime, log) == {"extends": "networked",
                                       "limits": {"memory": "64M", "cpus": 0.5}}


def test_it_needs_a_log_and_makes_no_sandbox(dry, runtime, bundle):
    assert 'needs "audit"' in runtime.under({"enforce": False}).refuses(bundle)
    assert "is not enforced" in dry.fails("sandbox", "true")
    assert "gvisor" in runtime.under(
        {"extends": dry.profile, "isolation": "gvisor"}).refuses(bundle).lower()
    enforced = runtime.under({"extends": dry.profile, "enforce": True})
    assert "Read-only" in enforced.run(bundle.writable().sh("echo >/file"), check=False).stderr
    assert "is not enforced" in dry.run(bundle).stderr


def test_each_line_names_the_pod(runtime, log, bundle):
    bundle.config["annotations"] = {f"io.kubernetes.cri.{key}": value for key, value in [
        ("sandbox-name", "web"), ("sandbox-namespace", "shop"), ("container-name", "main")]}
    runtime.under({"audit": log}).run(bundle)
    assert seen(log, None, "namespace", "pod", "container") == {("shop", "web", "main")}

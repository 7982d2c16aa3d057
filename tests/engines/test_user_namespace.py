"""The profile key userNamespace under Podman."""

import urllib.request

import pytest

from harness import BUILD, wait_until
from harness.user_namespace import (
    LEASED, SURVEY, host_uid, leases_of, make_volume, owner, profile_file)


@pytest.fixture
def mapped(podman, tmp_path):
    """Podman keeps a runtime's path, and none of its flags."""
    program = tmp_path / "runcage-mapped"
    program.write_text(
        f'#!/bin/sh\nexec {BUILD}/runcage --profile {profile_file(tmp_path / "profile")} "$@"\n')
    program.chmod(0o755)
    mapped = podman.under(program)
    yield mapped
    mapped.clear()


def test_files_are_as_without_the_key(podman, mapped, tmp_path):
    seen = [each.sh(SURVEY, f"--volume={make_volume(tmp_path / name)}:/data")
            for name, each in [("plain", podman.under("runcage-service")), ("mapped", mapped)]]
    assert seen[0] == seen[1] and "eth0" in seen[1]
    assert owner(tmp_path / "mapped/added") == (9, 10)


def test_a_server_from_its_start_to_its_removal(mapped, tmp_path):
    name = mapped.start("--sysctl=net.ipv4.ip_unprivileged_port_start=0", command=[
        "sh", "-c", "mkdir -p /www; echo hello >>/www/index.html; httpd -p 80 -h /www;"
        "echo ready; exec sleep infinity"])

    def page():
        address = mapped.inspect(name, "NetworkSettings.IPAddress")
        return urllib.request.urlopen(f"http://{address}/", timeout=60).read().decode()

    mapped.wait_for_log(name, "ready")
    first = host_uid(mapped.pid(name))
    assert first in LEASED and page() == "hello\n"
    (tmp_path / "note").write_text("copied")
    mapped("cp", tmp_path / "note", f"{name}:/www/note")
    assert mapped.exec(name, "cat /www/note; stat -c ' %u' /www/note") == "copied 65534"
    assert "A /www/index.html" in mapped.output("diff", name)

    mapped("restart", "--time=0", name)
    wait_until(lambda: mapped.output("logs", name).count("ready") == 2, "the second start")
    second = host_uid(mapped.pid(name))
    assert second in LEASED and page() == "hello\nhello\n"
    mapped("rm", "--force", "--time=0", name)
    assert not leases_of(first) and not leases_of(second)


def test_podmans_own_namespace_is_used_unless_it_has_the_hosts_root(mapped):
    assert mapped.sh("cat /proc/self/uid_map", "--uidmap=0:200000:65536").split() == [
        "0", "200000", "65536"]
    refused = mapped.run("--uidmap=0:0:65536", command=["true"], check=False)
    assert refused.returncode != 0 and "--userns=auto" in refused.stderr

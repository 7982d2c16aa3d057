"""Egress, an audit log and a time limit under Podman, by profile."""

import contextlib
import json

import pytest

from harness import BUILD
from harness.engines import Podman, image_archive
from harness.site import Site


@pytest.fixture(scope="module")
def podman(session_path, busybox_rootfs):
    with contextlib.closing(Podman(session_path / "podman")) as podman:
        podman.load(image_archive(busybox_rootfs, session_path / "busybox.tar"))
        yield podman


def runtime_under(folder, **profile):
    (folder / "profile.json").write_text(json.dumps(profile))
    wrapper = folder / "runcage-with-profile"
    wrapper.write_text(f'#!/bin/sh\nexec {BUILD}/runcage --profile {folder}/profile.json "$@"\n')
    wrapper.chmod(0o755)
    return wrapper


def test_a_container_is_let_out_from_podmans_network(podman, site, log, tmp_path):
    podman.start()  # so that the bridge exists
    with contextlib.closing(Site(tmp_path / "bridged", "10.88.0", "podman0")) as bridged:
        wrapper = runtime_under(tmp_path, allowHosts=["allowed.test", "added.test"],
                                allowPrivate=[bridged.range], audit=str(log))
        script = ("for name in allowed added other; do wget -qO- $name.test/hello || echo no; done;"
                  " ls /sys/class/net")
        flags = ["--dns", bridged.address, "--add-host", f"added.test:{bridged.address}",
                 "--ip", "10.88.0.77"]
        assert podman.under(wrapper).sh(script, *flags).split() == ["hello", "hello", "no", "lo"]
        assert bridged.seen("http", "peer") == ["10.88.0.77"] * 2
        assert set(bridged.seen("dns")) == {"allowed.test"} and not site.seen("dns")
        assert podman.under("runcage-networked").sh(script, *flags).split()[:3] == ["hello"] * 3
    assert log.connections() == {
        ("allowed.test", 80, True), ("added.test", 80, True), ("other.test", None, False)}
    assert log.lines("exec", argv=["sh", "-c", script]) and log.lines("exit")


def test_rootless_podman(podman, session_path, site, log, user, tmp_path):
    log.path = user.home / "audit.jsonl"
    wrapper = runtime_under(tmp_path, allowHosts=["allowed.test"], allowPrivate=[site.range],
                            audit=str(log))
    script = "wget -qO- allowed.test/hello; wget -qO- other.test/hello || echo no"
    with contextlib.closing(Podman(tmp_path / "rootless", user)) as rootless:
        rootless.load(session_path / "busybox.tar")
        assert rootless.under(wrapper).sh(script) == "hello\nno"
    assert log.connections() == {("allowed.test", 80, True), ("other.test", None, False)}
    assert log.lines("exec", argv=["sh", "-c", script])


def test_the_time_limit(podman):
    result = podman.run("--annotation", "org.runcage.timeout=300ms", command=["sleep", "600"],
                        check=False)
    assert result.returncode == 137

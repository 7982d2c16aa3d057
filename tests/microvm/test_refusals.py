"""What the tier lacks is refused by name, and `doctor` says what the host lacks."""

import json
import os

import pytest

from harness import execute
from harness.microvm import has_kvm, installation, microvm_profile

WITHOUT_KVM = 'mount -t tmpfs none /dev; mknod -m 666 /dev/null c 1 3; exec "$@"'


def test_without_kvm_it_is_not_emulated_unasked(runtime):
    result = execute("unshare", "--mount", "--propagation", "private", "sh", "-ec", WITHOUT_KVM,
                     "sh", *runtime.argv("sandbox", "--isolation", "microvm", "true"), check=False)
    assert result.returncode == 125
    assert "needs KVM: /dev/kvm: No such file" in result.stderr
    assert "--microvm-emulate" in result.stderr
    runtime.assert_clean()


@pytest.mark.full
def test_doctor_agrees_with_qemu_on_whether_kvm_works(runtime):
    found = json.loads(runtime("--criu", "/missing", "doctor", "--json").stdout)["microVM"]
    assert found["ok"] == has_kvm()
    assert ("ran a program" if has_kvm() else "KVM") in found["detail"]
    runtime.assert_clean()


def test_doctor_names_the_part_that_is_missing(runtime, tmp_path):
    if os.path.exists("/usr/libexec/virtiofsd"):
        pytest.skip("the host has a virtiofsd")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/qemu-system-x86_64").touch(0o755)
    (tmp_path / "share").symlink_to(installation() / "usr/share")
    runtime.env["PATH"] = str(tmp_path / "bin")
    found = json.loads(runtime("--criu", "/missing", "doctor", "--json").stdout)["microVM"]
    assert not found["ok"] and "needs virtiofsd" in found["detail"] and "KVM" in found["advice"]
    runtime.assert_clean()


@pytest.mark.parametrize("keys, annotations, what", [
    ({"audit": "audit.log"}, {}, "audit"),
    ({"extends": "networked"}, {}, "a network interface"),
    ({}, {"io.kubernetes.cri.sandbox-id": "a"}, "pods")])
def test_what_it_cannot_do(runtime, bundle, tmp_path, keys, annotations, what):
    keys = {key: tmp_path / value if key == "audit" else value for key, value in keys.items()}
    bundle.config["annotations"] = annotations
    assert f"isolation microvm does not support {what}" in runtime.under(
        {**microvm_profile(), **keys}).refuses(bundle)


def test_an_ordinary_user(runtime, user):
    refusal = runtime.as_user(user).fails("sandbox", "--isolation", "microvm", "true")
    assert "without root" in refusal


def test_emulation_alone_does_not_choose_the_tier(runtime):
    assert "only with --isolation microvm" in runtime.fails("sandbox", "--microvm-emulate", "true")

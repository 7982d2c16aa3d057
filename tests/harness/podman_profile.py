"""Podman's default seccomp profile, as Podman itself would put it into a config."""

import json
import platform
from pathlib import Path

from .host import require

PROFILE = Path("/usr/share/containers/seccomp.json")
ARCHITECTURES = {"x86_64": ("amd64", "SCMP_ARCH_X86_64"), "aarch64": ("arm64", "SCMP_ARCH_AARCH64")}


def podman_seccomp(capabilities=()):
    """The value of linux.seccomp for a process with these capabilities."""
    require(PROFILE.exists(), "golang-github-containers-common is not installed")
    profile = json.loads(PROFILE.read_text())
    go_name, oci_name = ARCHITECTURES[platform.machine()]

    def applies(rule):
        needs, excludes = rule.get("includes") or {}, rule.get("excludes") or {}
        return (go_name in needs.get("arches", [go_name])
                and go_name not in excludes.get("arches", [])
                and set(needs.get("caps", [])) <= set(capabilities)
                and set(excludes.get("caps", [])).isdisjoint(capabilities))

    def only(keys, source):
        return {key: source[key] for key in keys if source.get(key)}

    family = next(entry for entry in profile["archMap"] if entry["architecture"] == oci_name)
    return {**only(("defaultAction", "defaultErrnoRet"), profile),
            "architectures": [oci_name, *family["subArchitectures"]],
            "syscalls": [only(("names", "action", "errnoRet", "args"), rule)
                         for rule in profile["syscalls"] if applies(rule)]}

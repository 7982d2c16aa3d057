"""Runs seeded configs through runc and runcage-oci, and compares what the process sees."""

import os
import re
from random import Random

import pytest

from differential.configs import vary
from harness import BUILD, default_config, execute

BATCHES, BATCH_SIZE = 10, 30
LOOK = r"""
section() { echo "== $1"; }
section status; grep -E '^(Uid|Gid|Groups|Cap|NoNew|Seccomp:|Umask|Cpus_allowed:)' \
    /proc/$$/status
section limits; cat /proc/$$/limits /proc/$$/oom_score_adj
section scheduling; cut -d' ' -f5,6,7,19,41 /proc/$$/stat; ionice -p $$; uname -mn
section environment; tr '\0' '\n' </proc/$$/environ; pwd; cat /proc/sys/kernel/domainname
section descriptors; stat -L -c '%n %F' /proc/$$/fd/[0-9]
section namespaces; for ns in cgroup ipc mnt net pid time user uts; do
    readlink /proc/$$/ns/$ns; done
section devices; stat -c '%N %F %a %u %g %t %T' /dev/[!m]* /dev/net/*
section cgroup; cd /sys/fs/cgroup; grep -H . memory/memory.*limit_in_bytes cpu*/cpu.shares \
    cpu*/cpu.cfs_*_us cpuset/cpuset.cpus pids/pids.max devices/devices.list memory.max memory.low \
    memory.swap.max cpu.weight cpu.max cpuset.cpus pids.max | sort
section mounts; cat /proc/$$/mountinfo
"""


def describe_mount(line):
    """Leaves out the ids, and the differences that docs/compatibility.md lists."""
    own, shared = line.split(" - ")
    _, _, _, root, path, options, *tags = own.split()
    kind, source, super_options = shared.split()
    if (path, kind) == ("/sys/fs/cgroup", "tmpfs"):
        return path
    if path.startswith("/sys/fs/cgroup"):
        return f"{path} {kind} {options}"
    tags = [tag.split(":")[0] for tag in tags]
    super_options = super_options.split(",")[1:]
    return f"{path} {kind} {source} {root} {options} {tags} {super_options}"


def seen_under(runtime, bundle):
    output = runtime.run(bundle, check=False, input="")
    assert "== mounts" in output.stdout, output.stderr
    sections = {name: lines for name, *lines in
                (part.splitlines() for part in re.split("^== ", output.stdout, flags=re.M)[1:])}
    sections["mounts"] = sorted(map(describe_mount, sections["mounts"]))
    sections["namespaces"] = [name for name in sections["namespaces"]
                              if name == os.readlink(f"/proc/self/ns/{name.split(':')[0]}")]
    return sections


@pytest.fixture
def volume(tmp_path):
    path = tmp_path / "volume"
    for folder in path, path / "sub":
        folder.mkdir()
        execute("mount", "-t", "tmpfs", "tmpfs", folder)
    (path / "file").touch()
    yield path
    execute("umount", "--recursive", path)


@pytest.mark.parametrize("batch", range(BATCHES))
def test_the_process_sees_the_same(runtime, runc, bundle, make_bundle, volume, batch):
    mapped = make_bundle().user_namespace()
    mappings = {key: mapped.linux[key] for key in ("uidMappings", "gidMappings")}
    # What the first run makes in an image must not tell the second from it.
    for rootfs in bundle.rootfs, mapped.rootfs:
        (rootfs / "scratch/deep").mkdir(parents=True)

    differences = []
    for seed in range(batch * BATCH_SIZE, (batch + 1) * BATCH_SIZE):
        chosen = mapped if seed % 5 == 0 else bundle
        chosen.config = default_config()
        vary(Random(seed), chosen.sh(LOOK), volume)
        if chosen is mapped:
            chosen.namespace("user").namespace("network").namespace("ipc").linux.update(mappings)
            chosen.linux.pop("devices", None)
            # It may neither change a host mount's access times nor look beneath its submounts.
            for mount in chosen.config["mounts"][len(default_config()["mounts"]):]:
                mount["options"] = [{"bind": "rbind"}.get(name, name) for name in mount["options"]
                                    if "atime" not in name]
        expected = seen_under(runc, chosen)
        actual = seen_under(runtime.using(BUILD / "runcage-oci"), chosen)
        differences += [f"seed {seed}, {name}: {side}: {line}" for name in expected
                        for side, one, other in (("runc", expected, actual),
                                                 ("runcage", actual, expected))
                        for line in one[name] if line not in other[name]]
    assert not differences, "\n".join(differences)

"""The scripts that the tests rely on do what they promise."""

import ast
import os
import shutil

import pytest

from harness import SCRIPTS, TOP, Snapshot, execute, program

pytestmark = pytest.mark.not_in_vm


@pytest.mark.parametrize("source, include, complaint", [
    ("cli/run.c", '"base/error.h"', None),
    ("runtime/linux/cgroup/v1.c", '"runtime/linux/procfs.h"', None),
    ("base/file.c", "<sys/stat.h>", None),
    ("base/file.c", '"spec/config.h"', "base may not include spec/config.h"),
    ("runtime/plan/plan.c", "<runtime/linux/procfs.h>", "runtime/plan may not include"),
    ("base/file.c", '"../spec/config.h"', "from the top of the checkout"),
    ("elsewhere/file.c", '"base/error.h"', "is in no layer"),
])
def test_the_layer_check(tmp_path, source, include, complaint):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f"#include {include}\n")
    result = execute(SCRIPTS / "check-layers", source, cwd=tmp_path, check=False)
    assert result.returncode == (1 if complaint else 0)
    assert complaint in result.stdout if complaint else not result.stdout


def test_a_box_takes_its_processes_mounts_and_cgroups_with_it(tmp_path):
    snapshot = Snapshot()
    script = f"""set -e
        mount -t tmpfs tmpfs {tmp_path}
        group=/sys/fs/cgroup/freezer/left state=freezer.state frozen=FROZEN
        [ -d /sys/fs/cgroup/freezer ] || group=/sys/fs/cgroup/left state=cgroup.freeze frozen=1
        mkdir $group
        sleep 1000 &
        echo $! >$group/cgroup.procs
        echo $frozen >$group/$state
        exit 7"""
    assert execute(SCRIPTS / "boxed", "sh", "-c", script, check=False).returncode == 7
    snapshot.assert_nothing_added()


@pytest.mark.parametrize("kind", ["cgroup", "ipc", "mnt", "net", "pid", "uts"])
def test_a_box_has_its_own_namespace(kind):
    link = f"/proc/self/ns/{kind}"
    assert execute("readlink", link).stdout.strip() == os.readlink(link)
    assert execute(SCRIPTS / "boxed", "readlink", link).stdout.strip() != os.readlink(link)


def test_lint_finds_what_has_changed_on_a_branch(tmp_path):
    def commit(*names):
        for name in names:
            (tmp_path / "tests" / name).write_text("import os\n")
        execute("git", "add", "--all", cwd=tmp_path)
        execute("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m.", cwd=tmp_path)

    def blamed():
        result = execute(tmp_path / "scripts/lint", "--changed", check=False)
        files = {line.split(":")[0] for line in result.stdout.splitlines() if "F401" in line}
        assert result.returncode == bool(files), result
        return files

    program("flake8")
    shutil.copytree(SCRIPTS, tmp_path / "scripts")
    (tmp_path / "tests").mkdir()
    execute(program("git"), "init", "--initial-branch=main", tmp_path)
    commit("old.py", "edited.py", "removed.py")
    execute("git", "switch", "--create", "topic", cwd=tmp_path)
    assert blamed() == set()
    commit("committed.py")
    (tmp_path / "tests/removed.py").unlink()
    for name in "edited.py", "new one.py":
        (tmp_path / "tests" / name).write_text("import sys\n")
    assert blamed() == {"tests/committed.py", "tests/edited.py", "tests/new one.py"}


@pytest.mark.parametrize("qemu, chosen", [
    ("echo 'Kernel panic - not syncing: VFS: Unable to mount root fs'", "kvm"),
    ("echo 'failed to initialize kvm'; exit 1", "tcg"),
    ("exec sleep 1000", "tcg"),
], ids=["works", "refuses", "hangs"])
def test_kvm_is_chosen_only_where_a_kernel_starts(tmp_path, qemu, chosen):
    (tmp_path / "qemu-system-x86_64").write_text(f"#!/bin/sh\n{qemu}\n")
    (tmp_path / "qemu-system-x86_64").chmod(0o755)
    seconds = 0.1 if "sleep" in qemu else 30
    execute("bash", "-ec", f". {SCRIPTS}/lib/vm/qemu.sh; kvm_seconds={seconds}; try_kvm kernel",
            cwd=tmp_path, env={"PATH": f"{tmp_path}:/usr/bin"})
    assert (tmp_path / "kernel.accelerator").read_text().startswith(chosen)


def test_a_cache_that_others_can_write_to_is_refused(tmp_path):
    tmp_path.chmod(0o777)
    result = execute("env", f"RUNCAGE_CACHE={tmp_path}", SCRIPTS / "fetch-tools", "crun",
                     check=False)
    assert result.returncode == 1 and "others can write to it" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("folder", ["bench", "."])
def test_every_tool_that_is_named_is_fetched(folder):
    calls = [node for path in (TOP / "tests" / folder).rglob("*.py")
             for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]
    named = {ast.literal_eval(call.args[0]) for call in calls if ast.unparse(call.func) == "tool"}
    found = execute("bash", "-c", '. scripts/lib/common.sh && tools_named_in "$0"',
                    f"tests/{folder}", cwd=TOP).stdout.split()
    assert named and named == set(found)

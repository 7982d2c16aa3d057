"""The scripts that the tests rely on do what they promise."""

import ast

import pytest

from harness import SCRIPTS, TOP, Snapshot, execute

pytestmark = pytest.mark.not_in_vm


@pytest.mark.parametrize("source, include, complaint", [
    ("runtime/cli/run.c", '"base/error.h"', None),
    ("runtime/linux/cgroup/v1.c", '"runtime/linux/passwd.h"', None),
    ("base/file.c", "<sys/stat.h>", None),
    ("base/file.c", '"spec/config.h"', "base may not include spec/config.h"),
    ("runtime/plan/plan.c", "<runtime/linux/passwd.h>", "runtime/plan may not include"),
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

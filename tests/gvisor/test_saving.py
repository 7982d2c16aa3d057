"""What runsc's checkpoint and restore can and cannot do. tests/tiers has what all tiers share."""

import os
import shutil
import signal

import pytest

from harness import wait_until
from harness.runtime import Container
from harness.sessions import make_pool, open_session, tidy, validator  # noqa: F401

COUNTER = """
n=0; trap 'n=$((n+1)); echo $n $(cat /tmp/file)' USR2; echo kept >/tmp/file; touch /tmp/ready
echo up; while :; do sleep 600 & wait; done"""


@pytest.fixture(autouse=True)
def tier():
    """For open_session. CRIU is not put on PATH."""
    return "gvisor"


def assert_stays_in_memory(session, reason):
    assert reason in session("pause").stderr and session.paused == "frozen"
    assert session.value("x") == "1"


def test_what_would_be_lost_is_frozen(open_session, tmp_path):  # noqa: F811
    (tmp_path / "volume").mkdir()
    (tmp_path / "volume/theirs").write_text("theirs")
    session = open_session("--python", "--memory", "200M", "--mount", f"{tmp_path}/volume:/volume")
    session.value("import os; x = 1; file = open('mine', 'w+'); os.unlink('mine')")
    assert_stays_in_memory(session, "it still uses the deleted file mine")
    assert "deleted file mine" in session.fails("fork", "never")
    assert session.runtime.ids() == [session.id]

    session.value("file.close(); file = open('/volume/theirs')")
    (tmp_path / "volume/theirs").unlink()
    assert_stays_in_memory(session, "it still uses the deleted file /volume/theirs")
    assert session.value("file.read()") == "'theirs'"

    session.value("file.close(); large = b'x' * (150 << 20)")
    assert_stays_in_memory(session, "more to save it")
    session.value("del large")

    session("exec", "sh", "-c", "sleep 600 </dev/null >/dev/null 2>&1 &")
    assert_stays_in_memory(session, "may have been left by an exec")
    session.sh("kill $(pidof sleep)")
    wait_until(lambda: "sleep" not in session.programs())
    session.rest()
    assert session.value("x") == "1"


def test_a_program_that_has_changed_costs_only_the_memory(open_session, tmp_path):  # noqa: F811
    (tmp_path / "volume").mkdir()
    shutil.copy("/bin/sleep", tmp_path / "volume")
    session = open_session("--mount", f"{tmp_path}/volume:/volume")
    session.sh("echo kept > file; /volume/sleep 600 >/dev/null 2>&1 &")
    wait_until(lambda: "sleep" in session.programs())
    session.rest()
    shutil.copy("/bin/true", tmp_path / "volume/sleep")
    result = session.call("exec", "--", "cat", "file")
    assert result.stdout == "kept\n"
    assert "/volume/sleep, which it had loaded, has changed" in result.stderr


def test_a_passing_failure_keeps_the_image(wrap_runsc, open_session, tmp_path):  # noqa: F811
    wrap_runsc(f'case "$*" in *restore*) [ ! -e {tmp_path}/fails ] || kill -9 $$; esac')
    session = open_session("--python")
    session.value("x = 1")
    session.rest()
    (tmp_path / "fails").touch()
    assert "runsc was killed" in session.fails("eval", "x") and session.paused == "hibernated"
    (tmp_path / "fails").unlink()
    assert session.value("x") == "1"


def test_a_bundle_keeps_its_streams_and_signals_and_its_parent(gvisor, bundle):
    run = gvisor.spawn("run", "--bundle", bundle.sh(f"trap 'exit 7' TERM; {COUNTER}").save(), "one")
    assert run.stdout.readline() == "up\n"
    gvisor("pause", "--hibernate", "one")
    gvisor("kill", "one", "USR2")
    assert run.stdout.readline() == "1 kept\n"
    gvisor("pause", "--hibernate", "one")
    os.kill(Container(gvisor, "one").pid, signal.SIGTERM)
    gvisor("resume", "one")
    assert (run.communicate(), run.returncode) == (("", ""), 7)
    gvisor.assert_clean()


def test_a_checkpoint_of_a_bundle(gvisor, runtime, bundle, tmp_path):
    original = gvisor.start(bundle.sh(COUNTER))
    original.wait_for_output("up")
    original("kill", "USR2")
    original.wait_for_output("1 kept")
    image = "--image-path", tmp_path / "image"
    assert "does not support --pre-dump" in gvisor.fails(
        "checkpoint", "--pre-dump", *image, original.id)
    original("checkpoint", "--leave-running", *image)
    original("pause", "--hibernate")
    original("checkpoint", *image)
    assert gvisor.ids() == []

    restore = "restore", *image, "--bundle", bundle.path
    assert '"isolation"' in runtime.fails(*restore, "never")
    assert "has to be a file" in gvisor.fails(*restore, "never")
    copy = gvisor.detach(*restore, "--detach")
    copy("kill", "USR2")
    copy.wait_for_output("2 kept")
    copy.delete()
    gvisor.assert_clean()


def test_a_pool_of_a_bundle(gvisor, make_pool, bundle, tmp_path):  # noqa: F811
    pool = make_pool(1, "--bundle", bundle.sh(COUNTER).save(), "--ready", "/tmp/ready",
                     using=gvisor)
    member = pool.claim("--stdout", tmp_path / "out")
    member("kill", "USR2")
    wait_until(lambda: "1 kept" in (tmp_path / "out").read_text())


def test_a_kernel_that_writes_far_more_than_it_has_is_ended(wrap_runsc, open_session):  # noqa: F811
    wrap_runsc('for word; do case $word in --image-path=*) truncate -s 9G "${word#*=}/x.img";; '
               "esac; done")
    session = open_session()
    assert "did not stop writing its state" in session.runtime.fails("pause", session.id)
    assert session.status == "stopped"

"""What is particular to saving a machine. tests/tiers has what all tiers share."""

import shutil

import pytest

from harness import wait_until
from harness.microvm import microvm_options
from harness.runtime import unique
from harness.sessions import Session, make_pool  # noqa: F401


def test_a_checkpoint_goes_on_with_new_streams(microvm, bundle, tmp_path):
    bundle.sh("n=0; while read line; do n=$((n+1)); echo $n $line $(hostname); done; exit 7")
    original = microvm.spawn("run", "--bundle", bundle.save(), "one")
    print("first", file=original.stdin, flush=True)
    assert original.stdout.readline().split()[:2] == ["1", "first"]
    microvm("checkpoint", "--image-path", tmp_path / "image", "one")
    original.communicate()
    bundle.config["hostname"] = "copy"
    result = microvm("restore", "--image-path", tmp_path / "image", "--bundle", bundle.save(),
                     "two", input="second\n", check=False)
    assert (result.returncode, result.stdout) == (7, "2 second copy\n")
    microvm.assert_clean()


@pytest.mark.full
def test_a_pool_of_a_bundle(microvm, make_pool, bundle, tmp_path):  # noqa: F811
    bundle.sh("trap 'cat /tmp/ready' USR2; echo warm >/tmp/ready; while :; do sleep 9 & wait; done")
    pool = make_pool(1, "--bundle", bundle.save(), "--ready", "/tmp/ready", using=microvm)
    pool.claim("--stdout", tmp_path / "out")("kill", "USR2")
    wait_until(lambda: (tmp_path / "out").read_text() == "warm\n")


def test_only_a_program_in_use_may_not_change(runtime, validator, tidy, tmp_path):
    (tmp_path / "volume").mkdir()
    for name in "sleep", "true":
        shutil.copy(f"/bin/{name}", tmp_path / "volume")
    session = Session(runtime, unique("session"), validator)
    session.call("open", *microvm_options(), "--mount", f"{tmp_path}/volume:/volume")
    session.sh("echo kept > file; /volume/true; /volume/sleep 600 >/dev/null 2>&1 &")
    wait_until(lambda: "sleep" in session.programs())
    session.rest()
    shutil.copy("/bin/false", tmp_path / "volume/true")
    assert session.sh("/volume/true || echo changed") == "changed" and "sleep" in session.programs()
    session.rest()
    shutil.copy("/bin/true", tmp_path / "volume/sleep")
    result = session.call("exec", "--", "cat", "file")
    assert result.stdout == "kept\n"
    assert "/volume/sleep, which it had loaded, has changed" in result.stderr

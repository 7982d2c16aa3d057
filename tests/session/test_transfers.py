"""Files into and out of a session, and which of them a call reports."""

import ast
import json
import os
import random
import stat
import time

import pytest

from harness import execute, wait_until

pytestmark = pytest.mark.usefixtures("tier")

# The guest compares a small workspace whole, and has the kernel say where to look in a large one.
sizes = pytest.mark.parametrize("crowd", [0, 300], ids=["small", "large"])
CROWD = "import mmap, os\nos.mkdir('crowd')\nfor n in range({}): open(f'crowd/{{n}}', 'w').close()"


def paths(verdict):
    return [file["path"] for file in verdict["files"]]


def test_put_and_get(open_session, tmp_path):
    (tmp_path / "tree/deep").mkdir(parents=True)
    (tmp_path / "tree/deep/file").write_bytes(b"\0\xff")
    session = open_session("--input", tmp_path / "tree", "--output", tmp_path / "changed")
    session.call("put", tmp_path / "tree/deep/file")
    session.call("put", tmp_path / "tree/deep/file", "new/name")
    session.sh("cat file new/name tree/deep/file >tree/all; echo >>file")
    assert sorted(path.name for path in (tmp_path / "changed").rglob("*")) == [
        "all", "file", "tree"]
    session.call("get", "/workspace/tree/all", tmp_path / "one")
    assert (tmp_path / "one").read_bytes() == b"\0\xff" * 3
    session.call("get", "tree", tmp_path / "copy")
    assert (tmp_path / "copy/deep/file").read_bytes() == b"\0\xff"


def test_transfers_follow_no_link(open_session, tmp_path):
    secret, gift = tmp_path / "secret", tmp_path / "gift"
    secret.write_text("secret")
    gift.write_text("gift")
    session = open_session()
    session.sh(f"ln -s {secret} link; ln -s {tmp_path} folder; mkfifo fifo")
    for name in "link", "folder/secret", "fifo", "../etc/passwd", "missing":
        assert name in session.fails("get", name, tmp_path / "got")
    assert not (tmp_path / "got").exists()
    session.fails("put", gift, "folder/secret")
    session.fails("put", gift, "../tmp/gift")
    session.call("put", gift, "link")
    assert (secret.read_text(), session.sh("cat link")) == ("secret", "gift")


def test_get_replaces_nothing_but_a_file(open_session, tmp_path):
    session = open_session()
    session.sh("mkdir folder; echo new | tee fifo null link plain folder/null")
    os.mkfifo(tmp_path / "fifo")
    os.mknod(tmp_path / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    (tmp_path / "plain").write_text("old")
    (tmp_path / "link").symlink_to("plain")
    for name in "fifo", "null", "link":
        for target in tmp_path / name, tmp_path:
            assert "not a regular file" in session.fails("get", name, target)
    assert "(clash): folder/null" in session.call("get", "folder", tmp_path).stderr
    assert (tmp_path / "fifo").is_fifo() and (tmp_path / "null").is_char_device()
    assert (tmp_path / "link").is_symlink() and (tmp_path / "plain").read_text() == "old"
    session.call("get", "plain", tmp_path / "plain")
    assert (tmp_path / "plain").read_text() == "new\n"


def test_a_put_that_does_not_fit_leaves_the_old_file(open_session, tmp_path):
    session = open_session("--disk", "4M", "--file-size", "1M")
    session.sh("echo old >file")
    (tmp_path / "file").write_bytes(bytes(8 << 20))
    assert f"{tmp_path}/file does not fit" in session.fails("put", tmp_path / "file")
    assert session.sh("ls -A; cat file") == "file\nold"
    # The limit on a file's size is for what the workload writes.
    data = random.Random(1).randbytes(3 << 20)
    (tmp_path / "file").write_bytes(data)
    session.call("put", tmp_path / "file")
    session.call("get", "file", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == data


def test_a_git_repository_comes_out_whole(open_session, tmp_path):
    session = open_session("--output", tmp_path / "output")
    session.sh("git init -q repo; cd repo; echo a >a; git add a; "
               "git -c user.name=n -c user.email=e@example.test commit -qm first; git gc -q")
    session.call("get", "repo", tmp_path / "got")
    for copy in tmp_path / "got", tmp_path / "output/repo":
        assert execute("git", "-C", copy, "log", "--format=%s").stdout == "first\n"


@sizes
def test_what_changes_between_calls_is_reported_once(open_session, tmp_path, crowd):
    session = open_session("--preload", CROWD.format(crowd), "--output", tmp_path / "out")
    session.sh("(for name in one two; do until [ -e /tmp/$name ]; do sleep 0.01; done; "
               "echo $name >$name; touch /tmp/$name.done; done) &")

    def let_it_write(name):
        """Beside the session, so that it is no call."""
        session("exec", "sh", "-c",
                f"touch /tmp/{name}; until [ -e /tmp/{name}.done ]; do sleep 0.01; done")

    let_it_write("one")
    assert [paths(session.eval("")) for _ in range(2)] == [["one"], []]
    let_it_write("two")
    session("pause")
    session.call("close")
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir()} == {
        "one": "one\n", "two": "two\n"}


@sizes
def test_a_write_through_a_mapping_is_reported(open_session, tier, crowd):
    session = open_session("--preload", CROWD.format(crowd))
    for code, changed in [
        ("open('data', 'w').write('abc')", ["data"]),
        ("file = open('data', 'r+b'); view = mmap.mmap(file.fileno(), 0); view[0]", []),
        ("view[0] += 1", ["data"]),
        ("view[0]", []),
        (None, []),
        ("view[0] += 1", ["data"]),
        ("view[1] += 1; view.close()", ["data"]),
        ("with mmap.mmap(file.fileno(), 0) as view: view[0] += 1", ["data"]),
        ("with mmap.mmap(file.fileno(), 0) as view: view[0] += 1\nfile.close()", ["data"]),
    ]:
        if code is None:
            session.rest()
        assert paths(session.eval(code or "")) == changed, code


STEPS = """
import random, shutil
def step(seed):
    pick = random.Random(seed)
    name = lambda: '/'.join(pick.choices('abc', k=pick.randint(1, 3)))
    for _ in range(4):
        one, other = name(), name()
        try:
            pick.choice([
                lambda: os.makedirs(one), lambda: os.makedirs(one), lambda: os.rename(one, other),
                lambda: open(one, 'a').write(str(pick.random())), lambda: os.unlink(one),
                lambda: open(one, 'w').write(str(pick.random())), lambda: shutil.rmtree(one),
                lambda: os.link(one, other)])()
        except OSError:
            pass
    paths = [f'{top}/{name}'[2:] for top, _, names in os.walk('.') for name in names]
    return {path: open(path).read() for path in paths if not path.startswith('crowd')}
"""


@sizes
def test_random_changes_are_those_that_a_full_comparison_finds(open_session, crowd):
    session = open_session("--preload", CROWD.format(crowd) + STEPS)
    before, reported = {}, 0
    for seed in range(60):
        verdict = session.eval(f"step({seed})")
        after = ast.literal_eval(verdict["result"])
        assert paths(verdict) == sorted(
            path for path in after if before.get(path) != after[path]), seed
        before, reported = after, reported + len(verdict["files"])
    assert reported > 10


def test_a_call_reports_its_own_file_though_another_ends_first(open_session):
    session = open_session()
    slow = session.spawn("exec", "--json", "--", "sh", "-c",
                         "touch mine; until [ -e /tmp/go ]; do sleep 0.01; done")
    wait_until(lambda: session.sh("ls") == "mine")
    session.sh("touch /tmp/go")
    assert paths(json.loads(slow.communicate()[0])) == ["mine"]


def test_a_copy_that_fails_is_made_up_for(open_session, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    execute("mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", out)
    try:
        session = open_session("--output", out)
        assert "No space" in session.fails("exec", "--", "sh", "-c", "head -c 2M /dev/zero >big")
        assert "stays open" in session.fails("close")
        execute("mount", "-o", "remount,size=4M", out)
        session.call("close")
        assert {path.name: path.stat().st_size for path in out.iterdir()} == {"big": 2 << 20}
    finally:
        execute("umount", out)


def test_running_out_of_memory_hides_no_change(open_session):
    session = open_session("--memory", "64M")
    session.sh("touch old")
    time.sleep(0.05)
    session.sh("true")
    session("exec", "touch", "between")
    verdict = session.verdict("exec", "--", "sh", "-c", "touch during; exec tail /dev/zero")
    assert (verdict["status"], paths(verdict)) == ("oom", ["between", "during"])
    assert paths(session.verdict("exec", "--", "true")) == []


@sizes
def test_a_put_is_not_the_workloads_doing(open_session, tmp_path, crowd):
    session = open_session("--preload", CROWD.format(crowd), "--memory", "96M")
    (tmp_path / "tree/empty").mkdir(parents=True)
    with open(tmp_path / "tree/big", "w") as file:
        file.truncate(100 << 20)
    session.call("put", tmp_path / "tree", "new/tree")
    verdict = session.eval("open('new/tree/empty/made', 'w').close()")
    assert (paths(verdict), verdict["state_lost"]) == (["new/tree/empty/made"], False)


@sizes
def test_a_change_under_a_name_that_is_gone(open_session, crowd):
    session = open_session("--preload", CROWD.format(crowd))
    session.sh("echo 1 >one; ln one two")
    assert paths(session.verdict("exec", "--", "sh", "-c", "echo 2 >>one; rm one")) == ["two"]


@sizes
def test_a_file_that_is_open_too_deep_down(open_session, crowd):
    session = open_session("--preload", CROWD.format(crowd))
    session.value("for _ in range(20): os.mkdir('d' * 100); os.chdir('d' * 100)\n"
                  "file = open('deep', 'w+')")
    verdict = session.eval("file.write('x'); file.flush()")
    assert (verdict["exit_code"], verdict["files"]) == (0, [])
    assert verdict["skipped_files"] == [{"path": "/".join(["d" * 100] * 11), "reason": "too_deep"}]


def test_a_call_that_a_close_ends_says_so(open_session):
    session = open_session()
    caller = session.spawn("exec", "--", "sh", "-c", "echo; sleep 1000")
    assert caller.stdout.readline() == "\n"
    session.call("close")
    assert caller.communicate()[1] == "runcage: the sandbox was ended: the session was closed\n"

"""`put` and `get` with the standard streams and absolute names, and an image's working folder."""

import json
import os
import random

import pytest

from harness import images, wait_until

pytestmark = pytest.mark.usefixtures("tier")


def paths(session, script):
    verdict = session.verdict("exec", "--", "sh", "-ec", script)
    assert (verdict["exit_code"], verdict["skipped_files"]) == (0, [])
    return [file["path"] for file in verdict["files"]]


def test_the_standard_streams(open_session):
    session = open_session("--disk", "8M")
    for name, size in ("empty", 0), ("in/large", 3 << 20), ("/tmp/new/small", 10):
        data = random.Random(size).randbytes(size)
        session.call("put", "-", name, input=data, text=False)
        assert session.sh(f"find {name} -mmin -5 -size {size}c") == name
        assert session.call("get", name, "-", text=False).stdout == data
    assert paths(session, "true") == []
    result = session.call("put", "-", "empty", input="x" * (9 << 20), check=False)
    assert result.returncode == 125 and "does not fit" in result.stderr
    assert session.sh("ls -A; cat empty") == "empty\nin"
    assert "NAME" in session.fails("put", "-")
    assert "folder" in session.fails("get", "in", "-")
    with open("/dev/full", "w") as full:
        assert "No space" in session.call("get", "in/large", "-", stdout=full, check=False).stderr


def test_a_put_that_is_killed_leaves_the_old_file(open_session):
    session = open_session()
    session.sh("echo old >file")
    caller = session.runtime.spawn("session", "put", session.id, "-", "file", stdin=-1)
    caller.stdin.write("x" * (1 << 20))
    caller.stdin.flush()
    caller.kill()
    caller.wait()
    assert session.sh("cat file") == "old"


@pytest.mark.parametrize("size", [4, 2 << 20], ids=["small", "large"])
def test_an_absolute_name_leads_through_links_and_stays_inside(open_session, tmp_path, size):
    host, gift = tmp_path / "host", tmp_path / "gift"
    host.mkdir(0o777)
    (host / "secret").write_text("the host's")
    gift.write_bytes(b"g" * size)
    session = open_session("--python")
    session.sh(f"mkdir -p /tmp/real; ln -s real /tmp/near; ln -s ../../../../../tmp/real /tmp/up; "
               f"ln -s {host} /tmp/host; ln -s /tmp/real/a /tmp/last; ln -s loop /tmp/loop")
    for name in "/tmp/near/a", "/tmp/up/deep/b", "/dev/shm/c":
        session.call("put", gift, name)
    assert session.sh("cat /tmp/real/a /tmp/real/deep/b /dev/shm/c | wc -c") == str(3 * size)
    session.call("get", "/tmp/last", tmp_path)
    session.call("get", "/tmp/up", tmp_path / "tree")
    for copy in "last", "tree/a", "tree/deep/b":
        assert (tmp_path / copy).read_bytes() == gift.read_bytes()
    session.call("put", gift, "/tmp/host/gift", check=False)
    assert [path.name for path in host.iterdir()] == ["secret"]
    for name, words in [("/tmp/host/secret", "No such"), ("/tmp/loop", "links"),
                        ("/dev/zero", "special"), ("/proc/meminfo", "special")]:
        assert words in session.fails("get", name, "-")
    assert "into the sandbox" in session.fails("put", gift, "/usr/gift")


@pytest.mark.parametrize("storage", ["disk", "memory"])
def test_a_working_folder_of_an_image(open_session, tmp_path, tier, storage):
    large = random.Random(1).randbytes(2 << 20)
    layer = [images.folder("src"), images.folder("src/app"), images.folder("usr/lib"),
             images.symlink("libs", "usr/lib"), images.file("src/app/large", large),
             *(images.file(f"src/app/f{number}", "old\n") for number in range(100))]
    image = images.busybox_image(tmp_path / "image", layer, WorkingDir="/src/app")
    session = open_session("--image", image, "--storage", storage, "--output", tmp_path / "out")
    assert paths(session, "cat * >/dev/null; test $PWD = /src/app") == []
    assert paths(session, "echo new >f1; touch -r f3 f1; mkdir d; mv f2 d") == ["d/f2", "f1"]
    session.rest()
    assert paths(session, "echo x | dd of=large conv=notrunc") == ["large"]
    assert (tmp_path / "out/large").read_bytes() == b"x\n" + large[2:]

    (tmp_path / "tree/libs").mkdir(parents=True)
    (tmp_path / "tree/libs/large").write_bytes(large)
    session.sh("test ! -e /usr/lib/large -a ! -e put")
    session.call("put", tmp_path / "tree", "/")
    session.call("put", tmp_path / "tree/libs/large", "put")
    assert paths(session, "test -L /libs; cmp /usr/lib/large put") == []
    assert session.call("get", "/libs/large", "-", text=False).stdout == large
    session.call("get", ".", tmp_path / "all")
    assert len(list((tmp_path / "all").iterdir())) == 102


def test_a_large_working_folder_is_listed_only_for_who_wants_its_changes(
        open_session, runtime, tmp_path, tier):
    layer = [images.folder("app"), *(images.file(f"app/f{number}") for number in range(100))]
    image = images.busybox_image(tmp_path / "image", layer, WorkingDir="/app")
    session = open_session("--image", image)
    # From the host, since nothing inside may look at the init.
    fds = f"/proc/{session.state()['pid']}/fd"

    def is_watched():
        return any("inotify" in os.readlink(f"{fds}/{fd}") for fd in os.listdir(fds))

    session.sh("echo a >f1; echo a >made")
    session.call("put", "-", "put", input="a")
    assert tier == "gvisor" or not is_watched()
    assert paths(session, "echo b >f2") == ["f2"]
    assert tier == "gvisor" or is_watched()
    session.rest()
    session.sh("echo c >f3; (until [ -e /tmp/go ]; do sleep 0.02; done; sleep 0.1; >late) &")
    session.call("put", "-", "/tmp/go", input="")
    wait_until(lambda: session.call("get", "late", "-", check=False).returncode == 0)
    assert paths(session, "echo d >f4") == ["f4", "late"]
    (tmp_path / "input").write_text("in")
    result = runtime("sandbox", "--isolation", tier, "--image", image, "--json",
                     "--input", tmp_path / "input", "--", "sh", "-c", "cat input >f5")
    assert json.loads(result.stdout)["files"] == [{"path": "f5", "bytes": 2}]


def test_a_file_that_is_replaced_keeps_its_mode(open_session, tmp_path):
    session = open_session("--user", "root")
    (tmp_path / "gift").write_text("new")
    (tmp_path / "gift").chmod(0o600)
    session.sh("touch run /tmp/key; chmod 6755 run; chmod 600 /tmp/key; chown 7:8 /tmp/key; "
               "ln -s run link")
    for source in tmp_path / "gift", "-":
        for name in "run", "/tmp/key", "link", "new":
            session.call("put", source, name, input="new")
        assert session.sh("stat -c %a:%u:%g:%s run /tmp/key link new").split() == [
            "755:0:0:3", "600:7:8:3", "644:0:0:3", "644:0:0:3"]


def test_a_file_is_put_into_a_folder(open_session, tmp_path):
    session = open_session()
    (tmp_path / "q").write_text("q")
    session.sh("mkdir a b /tmp/real; ln -s real /tmp/link")
    for folder in "/tmp", "/tmp/link/", "/tmp/new/", "a", "b/", ".":
        session.call("put", tmp_path / "q", folder)
    assert session.sh("cat /tmp/q /tmp/real/q /tmp/new/q a/q b/q q") == "q" * 6


def test_get_enters_a_mount(open_session, tmp_path):
    (tmp_path / "host").mkdir(0o755)
    (tmp_path / "host/a").write_text("a")
    session = open_session("--mount", f"{tmp_path}/host:/workspace/m")
    session.call("get", "m", tmp_path / "copy")
    assert session.call("get", "m/a", "-").stdout == (tmp_path / "copy/a").read_text() == "a"
    assert "--mount" in session.fails("put", "-", "m/b")

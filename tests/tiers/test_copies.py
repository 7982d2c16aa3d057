"""Forks, snapshots and a pool's members start with the same memory and files, and then part."""

import ast
import time

from harness.reboot import host  # noqa: F401
from harness.runtime import unique

FILES = """
mkdir -m 750 folder; echo one > folder/file; chmod 604 folder/file; ln folder/file hard
ln -s folder/file soft; touch -d 2001-02-03T04:05:06 hard; echo two > /tmp/file
"""
LISTING = ("stat -c '%n %a %u %h %Y' hard folder/file; stat -c '%a %u' folder; readlink soft;"
           "cat hard /tmp/file")
IMPORTS = "import os, random, socket, time"


def assert_apart(*copies):
    """Each has its own random numbers and its own name, which resolves, and all know the time."""
    drawn = set()
    for copy in copies:
        before = time.time()
        *numbers, name, address, now = ast.literal_eval(copy.value(
            "random.random(), os.urandom(8), socket.gethostname(), "
            "socket.gethostbyname(socket.gethostname()), time.time()"))
        assert before - 1 < now < time.time() + 1 and address == "127.0.0.1"
        drawn |= {*numbers, name}
    assert len(drawn) == 3 * len(copies)


def test_a_fork(open_session):
    original = open_session("--preload", IMPORTS)
    original.sh(FILES)
    original.value("x = 1; log = open('log', 'w', buffering=1); log.write('before\\n')")
    listing = original.sh(LISTING)
    copy = original.fork()
    assert copy.sh(LISTING) == listing and copy.sh("hostname") == copy.id
    assert_apart(original, copy)
    copy.value("x += 1; log.write('copy\\n')")
    original.value("log.write('original\\n')")
    assert (original.value("x"), original.sh("cat log")) == ("1", "before\noriginal")
    original.call("close")
    assert (copy.value("x"), copy.sh("cat log")) == ("2", "before\ncopy")


def test_a_snapshot_with_a_disk(host, open_session, runtime):  # noqa: F811
    original = open_session("--preload", IMPORTS, "--storage", "disk", "--disk", "64M")
    original.value("x = 1; open('file', 'w').write('saved'); open('/dev/shm/x', 'w').write('too')")
    name = unique("snapshot")
    assert original.call("snapshot", name).stderr == ""
    original.value("x = 2; open('file', 'w').write('later')")
    copy = open_session("--snapshot", name)
    assert copy.value("x, open('file').read(), open('/dev/shm/x').read()") == "(1, 'saved', 'too')"
    assert_apart(original, copy)
    runtime("snapshot", "delete", name)


def test_a_pool(make_pool):
    pool = make_pool(2, "--preload", f"{IMPORTS}; x = [1]; open('file', 'w').write('warm')")
    one, two = pool.claim(), pool.claim()
    pool("delete")
    assert one.value("x.append(2); open('file', 'a').write('er'); x") == "[1, 2]"
    assert two.value("x, open('file').read()") == "([1], 'warm')"
    assert_apart(one, two)

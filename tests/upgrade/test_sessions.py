"""Sessions and pools that the last release made. They hold its init, and its driver for Python."""

import pytest

from harness import BUILD, wait_until
from harness.checkpoint import image_of
from harness.runtime import Container

SERVER = ("mkdir /tmp/www; echo hello >/tmp/www/index.html; httpd -f -v -p 8080 -h /tmp/www & "
          "until wget -qO /dev/null 127.0.0.1:8080; do :; done; touch /tmp/ready; "
          "until [ -e /tmp/go ]; do usleep 20000; done; echo serving; wait")


def fill(session):
    """Gives it a variable, a file and a process. Returns what only its memory holds."""
    session.sh("echo kept >file; echo too >/tmp/file; sleep 1000 >/dev/null 2>&1 &")
    return session.call("eval", "import os; secret = os.urandom(8).hex(); secret").stdout.strip()


def assert_intact(session, secret):
    assert session.value("secret") == secret
    assert session.sh("cat file /tmp/file") == "kept\ntoo"
    assert "sleep" in session.programs()


def use(session, secret, tmp_path):
    """Every kind of call."""
    assert_intact(session, secret)
    result = session.call("exec", "--", "sh", "-c", "tr a-z A-Z; echo oh >&2; exit 3",
                          input="typed", check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("TYPED", "oh\n", 3)
    large = "0123456789" * 50000
    assert session.call("exec", "--", "cat", input=large).stdout == large
    verdict = session.verdict("exec", "--", "sh", "-c", "echo new >by-exec; echo said")
    assert (verdict["stdout"], [file["path"] for file in verdict["files"]]) == (
        "said\n", ["by-exec"])
    verdict = session.verdict("exec", "--timeout", "300ms", "--", "tail", "-f", "/dev/null")
    assert (verdict["status"], verdict["exit_status"]) == ("timeout", 124)
    wait_until(lambda: "tail" not in session.programs(), "the command to be killed")

    assert session.call("eval", input="print('printed'); 6 * 7").stdout == "printed\n42\n"
    verdict = session.eval("open('by-eval', 'w').write('abc')")
    assert (verdict["result"], [file["path"] for file in verdict["files"]]) == ("3", ["by-eval"])
    assert session.eval("1 / 0")["error"]["type"] == "ZeroDivisionError"
    verdict = session.eval("while True: pass", "--timeout", "300ms")
    assert (verdict["status"], verdict["state_lost"]) == ("timeout", False)

    (tmp_path / "sent/deep").mkdir(parents=True)
    (tmp_path / "sent/deep/data").write_text(large)
    session.call("put", tmp_path / "sent")
    assert session.sh("wc -c <sent/deep/data") == str(len(large))
    session.call("get", "sent", tmp_path / "fetched")
    session.call("get", "by-eval", tmp_path / "one")
    assert (tmp_path / "fetched/deep/data").read_text() == large
    assert (tmp_path / "one").read_text() == "abc"
    assert_intact(session, secret)


@pytest.mark.parametrize("way", [None, "--freeze", "--hibernate"])
def test_every_call(upgrade, open_session, runtime, tmp_path, way):
    session = open_session("--python")
    secret = fill(session)
    if way:
        session("pause", way)
    upgrade()
    assert session.status == ("paused" if way else "running")
    use(session, secret, tmp_path)
    session.call("close")
    assert runtime.ids() == []


@pytest.mark.parametrize("is_hibernated", [False, True])
def test_it_forks_and_hibernates(upgrade, open_session, tmp_path, is_hibernated):
    session = open_session("--python")
    secret = fill(session)
    if is_hibernated:
        session("pause", "--hibernate")
    upgrade()
    copy = session.fork()
    for each in session, copy:
        each("pause", "--hibernate")
        assert_intact(each, secret)
    use(copy.fork(), secret, tmp_path)
    assert session.sh("ls") == "file"


def test_a_debian_package_keeps_every_init_too(upgrade_by_dpkg, open_session, runtime, prefix):
    sessions = {}
    for _ in "the last release", "this build, which is then installed again":
        running, asleep = open_session("--python"), open_session("--python")
        sessions.update({running: fill(running), asleep: fill(asleep)})
        asleep("pause", "--hibernate")
        dpkg = upgrade_by_dpkg()
    for session, secret in sessions.items():
        assert_intact(session.fork(), secret)
    assert len(list(prefix.glob("libexec/runcage/**/runcage-init*"))) == 3
    assert (prefix.parent / "var/lib/dpkg/diversions").read_text() == ""
    runtime.binary = BUILD / "runcage"
    dpkg("--remove", "runcage")
    assert not list(prefix.rglob("*runcage*"))


def test_one_whose_init_was_removed_only_stays_in_memory(upgrade, open_session, prefix, tmp_path):
    session = open_session("--python")
    secret = fill(session)
    upgrade()
    (prefix / "libexec/runcage/runcage-init").unlink()
    assert "runcage-init has been replaced or removed" in session("pause").stderr
    assert session.paused == "frozen"
    use(session, secret, tmp_path)


def test_an_interpreter_that_ends_is_started_again(upgrade, open_session):
    session = open_session("--preload", "preloaded = 1")
    upgrade()
    assert session.eval("import os; os._exit(1)")["state_lost"]
    assert session.value("preloaded") == "1"


def test_its_output_folder_still_gets_the_files(upgrade, open_session, tmp_path):
    session = open_session("--output", tmp_path / "out")
    upgrade()
    session.sh("echo new >made")
    assert (tmp_path / "out/made").read_text() == "new\n"


def test_a_call_under_way_ends_as_usual(upgrade, open_session):
    session = open_session()
    call = session.spawn("exec", "--", "sh", "-c", "echo begun; read line; echo $line")
    assert call.stdout.readline() == "begun\n"
    upgrade()
    assert session.sh("echo beside") == "beside"
    assert (call.communicate("ended\n", timeout=60), call.returncode) == (("ended\n", ""), 0)


def test_it_still_hibernates_when_idle(upgrade, open_session):
    session = open_session("--python", "--idle-pause", "500ms", "--lifetime", "1h")
    secret = fill(session)
    wait_until(lambda: session.paused == "hibernated", "the idle pause")
    upgrade()
    for _ in range(2):
        assert_intact(session, secret)
        wait_until(lambda: session.paused == "hibernated", "the idle pause")
    copy = session.fork()
    wait_until(lambda: copy.paused == "hibernated", "the copy's idle pause")
    assert_intact(copy, secret)


def test_its_lifetime_still_ends_it(upgrade, open_session, runtime):
    open_session("--lifetime", "3s")
    upgrade()
    wait_until(lambda: not runtime.ids(), "the end of its lifetime")


def test_a_damaged_image_still_gives_its_files(upgrade, open_session):
    session = open_session("--python")
    fill(session)
    session("pause", "--hibernate")
    (image_of(session) / "pstree.img").unlink()
    upgrade()
    assert session.eval("1")["state_lost"]
    assert session.sh("cat file /tmp/file") == "kept\ntoo"


def test_a_pool_of_sessions(upgrade, make_pool, tmp_path):
    pool = make_pool(2, "--preload", "import os; born = os.urandom(8).hex()", "--lifetime", "1h",
                     "--idle-pause", "1h")
    early = pool.claim()
    born = early.call("eval", "born").stdout.strip()
    pool.wait_until_full()
    old_members = pool.members()
    upgrade()
    assert pool.status() == {"name": pool.name, "size": 2, "ready": 2}
    session = pool.claim()
    assert session.pid in old_members and session.value("born") == early.value("born") == born
    use(session, fill(session), tmp_path)
    # The last of these is one that this build has made.
    for _ in range(3):
        pool.wait_until_full()
        later = pool.claim()
        assert later.value("len(born)") == "16"
    assert later.pid not in old_members
    pool.wait_until_full()
    pool("delete")
    session("pause", "--hibernate")
    assert session.value("born") == born


def test_a_pool_of_a_bundle_with_output(upgrade, make_pool, runtime, bundle, tmp_path):
    pool = make_pool(1, "--bundle", bundle.sh(SERVER).save(), "--ready", "/tmp/ready")

    def claim(name):
        pool.wait_until_full()
        return Container(runtime, pool.claim("--stdout", tmp_path / name).id)

    claimed = {"before": claim("before")}
    pool.wait_until_full()
    upgrade()
    claimed.update(old=claim("old"), refilled=claim("refilled"))
    for name, container in claimed.items():
        container("pause", "--hibernate")
        container("resume")
        assert container.sh("touch /tmp/go; wget -qO- 127.0.0.1:8080") == "hello"
        wait_until(lambda: (tmp_path / name).read_text() == "serving\n", f"the output of {name}")
    pool("delete")

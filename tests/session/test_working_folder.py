"""On a writable root, the working folder is whatever is at its path."""

import json

import pytest

from harness import images

pytestmark = pytest.mark.usefixtures("tier")
in_namespaces = pytest.mark.parametrize("tier", ["namespaces"])
ROOT = "--storage", "disk", "--user", "root"


def paths(session, script, *options):
    verdict = session.verdict("exec", *options, "--", "sh", "-ec", script)
    assert (verdict["exit_code"], verdict["skipped_files"]) == (0, []), verdict
    return [file["path"] for file in verdict["files"]]


@pytest.mark.parametrize("away", ["rm -rf /app", "mv /app /old"])
@pytest.mark.parametrize("is_link", [False, True], ids=["folder", "link"])
def test_it_is_replaced(open_session, tmp_path, away, is_link):
    real = "real" if is_link else "app"
    layer = [images.folder(real), *(images.file(f"{real}/f{number}") for number in range(100)),
             *([images.symlink("app", real)] if is_link else [])]
    image = images.busybox_image(tmp_path / "image", layer, WorkingDir="/app")
    session = open_session("--image", image, "--output", tmp_path / "out")
    assert paths(session, "echo old >f1; ! env | grep RUNCAGE") == ["f1"]
    assert paths(session, f"cd /; {away}; mkdir /app; echo new >/app/f1") == ["f1"]
    assert (tmp_path / "out/f1").read_text() == session.call("get", "f1", "-").stdout == "new\n"
    (tmp_path / "small").write_text("s")
    session.call("put", tmp_path / "small")
    session.call("put", "-", "streamed", input="s")
    assert session.sh("pwd -P; ls").split() == ["/app", "f1", "small", "streamed"]
    assert paths(session, "touch later") == ["later"]


def test_it_is_made_again_for_the_user(open_session, tmp_path):
    approver = tmp_path / "approver"
    approver.write_text("#!/bin/sh\ncat >/dev/null\n")
    approver.chmod(0o755)
    session = open_session("--storage", "disk", "--user", "sandbox", "--approve-with", approver,
                           "--output", tmp_path / "out")

    def as_root(script):
        return paths(session, script, "--user", "root", "--cwd", "/")

    for words in ["exec", "--", "touch", "f"], ["put", "-", "f"], ["put", approver, "f"]:
        assert as_root("rm -rf /workspace") == as_root("test ! -e /workspace") == []
        session.call(*words, input="")
        assert session.sh("stat -c %u . f; ls").split() == ["65532", "65532", "f"]
    as_root("rm -rf /workspace; touch /workspace")
    assert "working folder /workspace: Not a directory" in session.fails("exec", "--", "true")
    assert "Not a directory" in session.fails("put", approver)
    session.call("put", "-", "/tmp/f", input="f")
    assert session.call("get", "/tmp/f", "-").stdout == "f"
    as_root("rm /workspace; mkdir -pm 700 /secret; mkdir /secret/in; echo hush >/secret/in/key; "
            "ln -s /secret/in /workspace")
    assert "Permission denied" in session.fails("get", "key", "-")
    as_root("rm /workspace")
    session.call("close")


def test_it_may_lie_where_the_user_could_not_go(open_session, tmp_path):
    image = images.busybox_image(tmp_path / "image", WorkingDir="/closed/app")
    session = open_session("--image", image, "--user", "agent")
    paths(session, "chmod 700 /closed", "--user", "root")
    assert paths(session, "touch f; ! ls /closed") == ["f"]


def test_the_interpreter_follows(open_session):
    session = open_session(*ROOT, "--python")
    session.value("import os")
    for script in "rm -rf /workspace", "mv /workspace /old; mkdir /workspace":
        session.sh(script)
        assert session.eval("open('f', 'w').close()")["files"] == [{"path": "f", "bytes": 0}]
    session.value("os.chdir('/tmp')")
    assert session.value("os.getcwd()") == "'/tmp'"


@in_namespaces
@pytest.mark.parametrize("script", ["rm -rf /workspace", "rm -rf /workspace; mkdir /workspace"])
def test_the_session_still_hibernates_and_forks(open_session, tier, script):
    session = open_session(*ROOT, "--python")
    job = session.job("cd /; exec sleep 1000")
    session.value("kept = 1")
    session.sh(script)
    session.rest()
    for each in session.fork(), session:
        assert paths(each, "touch f") == ["f"]
        assert each.value("import os; kept, os.listdir()") == "(1, ['f'])"
        each.call("kill", job)


def test_a_sandbox_reports_the_new_one(runtime, tmp_path, tier):
    result = runtime("sandbox", "--isolation", tier, *ROOT, "--json", "--output", tmp_path / "out",
                     "--", "sh", "-c", "cd /; rm -rf workspace; mkdir workspace; echo >workspace/n")
    assert json.loads(result.stdout)["files"] == [{"path": "n", "bytes": 1}]
    assert (tmp_path / "out/n").read_text() == "\n"

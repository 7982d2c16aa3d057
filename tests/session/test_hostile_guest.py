"""A session's guest that is older than its caller, or that the workload has taken over."""

import errno
import json
import shutil

import pytest

from harness import BUILD, frames, probe


class Liar:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.answers(frames.CHANGES, frames.done())
        self.answers(frames.LEVEL, frames.done(number=1))

    def answers(self, request, answer):
        (self.folder / str(request)).write_bytes(answer)


@pytest.fixture
def liar(tmp_path):
    return Liar(tmp_path / "answers")


@pytest.fixture
def open_liar(open_session, runtime, liar, tmp_path):
    """runcage takes the guest that lies beside it."""
    for name in "runcage", "approve":
        shutil.copy(BUILD / name, tmp_path)
    shutil.copy(probe("liar"), tmp_path / "runcage-init")
    return lambda *options: open_session("--mount", f"{liar.folder}:/answers", *options,
                                         using=runtime.using(tmp_path / "runcage"))


def test_an_earlier_guest_is_asked_for_nothing_that_it_would_ignore(open_liar, liar):
    session = open_liar()
    liar.answers(frames.COMMAND, frames.outcome() + frames.done())
    session.call("exec", "--env", "A=1", "--", "true")
    liar.answers(frames.LEVEL, frames.done(errno.EOPNOTSUPP))
    for options in ["--cwd", "/"], ["--env", "A=1"], ["--user", "0"], ["--tty"], ["--detach"]:
        said = session.fails("exec", *options, "--", "true")
        assert options[0] in said and "earlier runcage" in said
    for words in ["logs", "1"], ["kill", "1"], ["get", "/tmp/a", "-"], ["put", "-", "/tmp/a"]:
        assert "earlier runcage" in session.fails(*words)
    session.call("exec", "--", "true")


@pytest.mark.parametrize("request_kind, kind, words", [
    (frames.COMMAND, frames.RUNNING, ["exec", "--cwd", "/", "--", "true"]),
    (frames.COMMAND, frames.NO_USER, ["exec", "--", "true"]),
    (frames.JOB, frames.MORE, ["exec", "--detach", "--", "true"]),
    (frames.LOGS, frames.READY, ["logs", "1"]),
    (frames.SIGNAL, 99, ["kill", "1"]),
])
def test_an_outcome_of_another_request_ends_the_session(open_liar, liar, request_kind, kind, words):
    session = open_liar()
    liar.answers(request_kind, frames.outcome(kind=kind) + frames.done())
    result = session.call(*words, check=False)
    assert result.returncode and not result.stdout and "broke the protocol" in result.stderr
    assert session.status == "stopped"


@pytest.mark.parametrize("name, answered", [("file", "file"), ("/tmp/file", ".")])
def test_one_file_brings_no_others_along(open_liar, liar, tmp_path, name, answered):
    (out := tmp_path / "out").mkdir()
    liar.answers(frames.GET, frames.file(answered, b"asked") + frames.file(f"{answered}/more", b"x")
                 + frames.done())
    session = open_liar()
    session.call("get", name, out / "got", check=False)
    assert {path.name: path.read_text() for path in out.iterdir()} == {"got": "asked"}
    assert session.call("get", name, "-").stdout == "asked"


def test_a_user_implies_only_three_variables(open_liar, liar, tmp_path):
    approver, asked = tmp_path / "approver", tmp_path / "asked"
    approver.write_text(f"#!/bin/sh\ncat >{asked}\n")
    approver.chmod(0o755)
    liar.answers(frames.COMMAND, frames.outcome() + frames.done())
    liar.answers(frames.USER, frames.data(frames.OUTPUT, b'LD_PRELOAD=x\0\0HOME=/"\x1b\xff')
                 + frames.outcome(kind=frames.READY, numbers=(7, 8)) + frames.done())
    open_liar("--approve-with", approver).call("exec", "--user", "who", "--", "true")
    request = json.loads(asked.read_text())
    assert request["uid"] == 7 and "LD_PRELOAD=x" not in request["env"]
    assert any(entry.startswith('HOME=/"\x1b') for entry in request["env"])

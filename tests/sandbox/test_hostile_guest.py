"""A guest that the workload has taken over gets the right verdict on time, and harms nothing."""

import shutil
import struct

import pytest

from harness import BUILD, frames, probe, time_limits


@pytest.fixture
def answer_with(sandbox, tmp_path):
    """runcage takes the guest that lies beside it."""
    shutil.copy(BUILD / "runcage", tmp_path)
    shutil.copy(probe("liar"), tmp_path / "runcage-init")
    sandbox.runtime = sandbox.runtime.using(tmp_path / "runcage")

    def answer_with(answer, *options):
        (tmp_path / "answer").write_bytes(answer)
        return sandbox.verdict("--mount", f"{tmp_path}/answer:/answer", "--disk", "1M",
                               "--output", tmp_path / "out/put", *options, "true")
    return answer_with


def test_a_proper_answer_is_believed(answer_with, tmp_path):
    verdict = answer_with(frames.data(frames.OUTPUT, b"said") + frames.outcome(3 << 8)
                          + frames.file("a/b", b"text") + frames.done())
    assert (verdict["stdout"], verdict["exit_code"]) == ("said", 3) and "message" not in verdict
    assert (tmp_path / "out/put/a/b").read_text() == "text"


@pytest.mark.parametrize("answer", [
    pytest.param(b"x" * 100, id="noise"),
    pytest.param(frames.frame(frames.DATA, frames.OUTPUT, size=1 << 31), id="long frame"),
    pytest.param(frames.frame(frames.ACK, fields=struct.pack("=Q", 1 << 40)), id="false ack"),
    pytest.param(frames.outcome(0x7f), id="false status"),
    pytest.param(frames.done(), id="no outcome"),
    pytest.param(frames.outcome() + frames.file("../up", b"x"), id="path up"),
    pytest.param(frames.outcome() + frames.file("\x1b[2J", b"x"), id="odd name"),
    pytest.param(frames.outcome() + frames.entry("big", size=2 << 20), id="over the disk"),
    pytest.param(frames.outcome() + frames.entry("f") + frames.data(frames.FILE, b"x"),
                 id="over its size"),
    pytest.param(frames.outcome() + frames.entry("l", frames.LINK) * 51_000, id="endless list"),
])
def test_a_lie_ends_the_sandbox(answer_with, tmp_path, answer):
    verdict = answer_with(answer)
    assert "broke the protocol" in verdict["message"]
    assert (verdict["signal"], verdict["files"], verdict["skipped_files"]) == ("SIGKILL", [], [])
    assert list((tmp_path / "out").rglob("*")) == [tmp_path / "out/put"]


def test_silence_does_not_outlast_the_time_limit(answer_with):
    for seconds in time_limits(0.25):
        verdict = answer_with(frames.data(frames.OUTPUT, b"said"),
                              "--timeout", f"{seconds * 1000:.0f}ms")
        if verdict["stdout"]:
            break
    assert (verdict["status"], verdict["stdout"]) == ("timeout", "said")

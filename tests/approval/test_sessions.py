"""Sessions and pools ask for each call and each claim, and so does a restore."""

import os

import pytest

from harness import tool


@pytest.fixture
def runcage(runtime):
    runtime.env["PATH"] = f"{tool('criu').parent}:{os.environ['PATH']}"
    return runtime


def test_a_session_asks_for_each_call(runcage, approver, tmp_path):
    options = ["--python", "--preload", "seen = []", "--approve-with", approver.path]
    approver.refuses()
    assert "not today" in runcage.fails("session", "open", "s", *options)
    runcage.assert_clean()
    approver.answers("exit 0")
    runcage("session", "open", "s", *options)
    (tmp_path / "job").write_text("put later")
    runcage("session", "put", "s", tmp_path / "job")

    approver.refuses()
    assert "not today" in runcage.fails("session", "eval", "s", "seen.append(1)")
    assert "not today" in runcage.fails("session", "exec", "s", "--", "touch", "ran")
    assert "not today" in runcage.fails("exec", "s", "touch", "ran")
    assert "not today" in runcage.fails("session", "fork", "s", "t")
    approver.answers("exit 0")
    assert runcage("session", "eval", "s", "print(seen)").stdout == "[]\n"
    assert runcage("session", "exec", "s", "--", "ls").stdout == "job\n"

    assert runcage.ids() == ["s"]
    assert approver.actions == ["start", "start", "eval", "exec", "exec", "fork", "eval", "exec"]
    opening, evaluation = approver.requests[1:3]
    assert (opening["code"], evaluation["code"]) == ("seen = []", "seen.append(1)")
    assert [file["text"] for file in evaluation["files"]] == ["put later"]


def test_a_restore_is_asked_about(runcage, approver, bundle, tmp_path):
    asking = runcage.under(approver.profile())
    container = asking.start(bundle.args("sleep", "600"))
    asking("checkpoint", "--image-path", tmp_path / "image", container.id)
    restore = ["restore", "--detach", "--image-path", tmp_path / "image", "--bundle", bundle.path]
    approver.refuses()
    assert "not today" in asking.fails(*restore, "refused")
    approver.answers("exit 0")
    assert asking.detach(*restore).status == "running"


def test_approving_a_pool_does_not_approve_its_claims(runcage, approver):
    runcage("pool", "create", "p", "--size", 2, "--approve-with", approver.path)
    try:
        approver.refuses()
        assert "the claim was not approved" in runcage.fails("pool", "claim", "p", "mine")
        assert "mine" not in runcage.ids()
        approver.answers("exit 0")
        runcage("pool", "claim", "p", "mine")
        assert runcage("session", "exec", "mine", "--", "echo", "ran").stdout == "ran\n"
        assert approver.actions == ["start", "claim", "claim", "exec"]
    finally:
        runcage("pool", "delete", "p")

"""E2B's own SDKs from npm, through the cases of e2b.mjs, in both ages and in each tier."""

import os
import re
import shutil

import pytest

from harness import Runtime, tool
from harness.microvm import microvm_profile, qemu
from harness.server import Server
from server.conftest import HERE, run_node

CASES = re.findall(r"^await check\('(.*?)'", (HERE / "e2b.mjs").read_text(), re.MULTILINE)


@pytest.fixture(scope="module", params=["new-namespaces", "old-namespaces", "new-gvisor",
                                        pytest.param("old-gvisor", marks=pytest.mark.full)])
def failures(request, session_path):
    age, tier = request.param.split("-")
    modules = tool("sdks") if age == "new" else tool("old_sdks")
    folder = session_path / request.param
    shutil.copytree(modules.parents[1] / "node_modules/ws", folder / "modules/node_modules/ws")
    template = {"isolation": tier, "mount": f"{folder}/modules:/modules"}
    runtime = Runtime(folder)
    with_python = {**template, "python": True}
    if request.param == "new-gvisor":
        with_python["pool"] = 1
    server = Server(runtime, templates={"base": template, "code-interpreter-v1": with_python})
    try:
        yield run_node("e2b.mjs", modules, server.environment(), age, tier)
        server.close()
        runtime.assert_clean()
    finally:
        runtime.close()


@pytest.mark.parametrize("case", CASES)
def test_case(failures, case):
    assert failures[case] is None, failures[case]


def test_a_cell_in_a_microvm(runtime, monkeypatch):
    monkeypatch.setenv("PATH", f"{qemu().parent}:{os.environ['PATH']}")
    template = {**microvm_profile(), "python": True}
    server = Server(runtime, templates={"code-interpreter-v1": template})
    failures = run_node("microvm.mjs", tool("sdks"), server.environment())
    server.close()
    assert list(failures.values()) == [None]
    runtime.assert_clean()

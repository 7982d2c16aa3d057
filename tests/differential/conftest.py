import pytest

from harness import execute, require, tool


@pytest.fixture
def runc(runtime):
    require("version 1.4." in execute(tool("runc"), "--version").stdout,
            "this compares with runc 1.4, which scripts/fetch-tools gets through micromamba")
    return runtime.using(tool("runc"))

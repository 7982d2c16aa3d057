import json
import os

import pytest

from harness import TOP, execute, program, tool
from harness.server import serve  # noqa: F401
from harness.sessions import validator  # noqa: F401
from harness.site import Site

HERE = TOP / "tests/server"


@pytest.fixture(scope="session", autouse=True)
def tools_on_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tool('criu').parent}:{tool('runsc').parent}:{os.environ['PATH']}")
        yield


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    with site.as_resolver():
        yield site
    site.close()


def run_node(script, modules, environment, *args):
    """Gives what each case of the script has failed with, or None."""
    result = execute(program("node"), HERE / script, *args, timeout=900, check=False,
                     env={**environment, "MODULES": str(modules.parents[1])})
    assert result.returncode == 0, result.stdout + result.stderr
    return dict(json.loads(line) for line in result.stdout.splitlines())

import os
import shutil

import pytest

from harness import BUILD, TOP, tool
from harness.server import serve  # noqa: F401
from harness.sessions import criu, make_pool, open_session, tidy, validator  # noqa: F401


@pytest.fixture
def example(tmp_path):
    """Gives a copy of an example's folder, as it is after `npm install`."""
    def example(name):
        folder = shutil.copytree(TOP / "examples" / name, tmp_path / name)
        (folder / "node_modules").symlink_to(tool("sdks").parents[1] / "node_modules")
        return folder
    return example


@pytest.fixture
def with_runcage(runtime, tmp_path, criu):  # noqa: F811
    """The environment for an example, in which `runcage` has the test's state root."""
    wrapper = tmp_path / "bin/runcage"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec {BUILD}/runcage --root {runtime.root} "$@"')
    wrapper.chmod(0o755)
    return {**os.environ, "PATH": f"{wrapper.parent}:{os.environ['PATH']}"}

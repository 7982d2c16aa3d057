"""examples/browser-pool: Playwright on the host drives Chromium in a claimed session."""

import shutil
import struct

from harness import TOP, execute, program, tool


def test_each_run_gets_a_browser_of_its_own(make_pool, runtime, tmp_path, with_runcage):
    program("chromium")
    folder = shutil.copytree(TOP / "examples/browser-pool", tmp_path / "example")
    (folder / "node_modules").symlink_to(tool("playwright").parents[1] / "node_modules")
    pool = make_pool(1, "--memory", "1G", "--timeout", "2m",
                     "--preload", (folder / "warm_up.py").read_text(), timeout=180)

    for picture in "first.png", "second.png":
        run = execute("./screenshot.mjs", pool.name, "page.html", picture, cwd=folder,
                      env=with_runcage)
        assert run.stdout == "Visit 1 to this browser\n"
        signature, width, height = struct.unpack_from(">8s8xII", (folder / picture).read_bytes())
        assert signature == b"\x89PNG\r\n\x1a\n" and width > 300 and height > 300
    assert not runtime.ids()

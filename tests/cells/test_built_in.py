"""What the built-in interpreter does beyond the differential test."""

import base64
import json

import pytest

from harness import tool
from harness.wheels import make_wheel

from cells import notebook


@pytest.mark.parametrize("members", [
    "def __getattribute__(self, name): raise KeyError(name)",
    "def __str__(self): raise SystemExit",
    "def __str__(self): return 1",
    "__traceback__ = __cause__ = __notes__ = __class__ = property(lambda _: 1 / 0)",
])
def test_no_exception_ends_the_interpreter(session, members):
    verdict = session.eval(f"kept = 1\nclass Odd(Exception):\n    {members}\nraise Odd('x')")
    assert (verdict["error"]["type"], verdict["state_lost"]) == ("Odd", False)
    assert "raise Odd('x')" in verdict["error"]["traceback"]
    assert session.value("kept") == "1"


def test_no_slip_of_a_cell_ends_the_interpreter(session):
    session.value("kept = 1\nimport asyncio, builtins, sys")
    for code in ["builtins.open = builtins.eval = builtins.repr = None",
                 "sys.stdout = None", "del sys.stderr",
                 "asyncio.get_event_loop().close()", "asyncio.get_event_loop().call_soon(sys.exit)",
                 "asyncio.get_event_loop().stop()", "asyncio.run(asyncio.sleep(0))"]:
        session.eval(code)
        assert session.value("await asyncio.sleep(0, kept)") == "1", code
    verdict = session.verdict("eval", input="'\udce9'", errors="surrogateescape")
    assert (verdict["error"]["type"], verdict["state_lost"]) == ("UnicodeDecodeError", False)


def test_a_magic_names_the_way_out(session):
    assert "--kernel" in session.eval("!ls")["error"]["traceback"]
    assert "--kernel" not in session.eval("1 +")["error"]["traceback"]


def test_a_task_that_blocks_between_cells_is_interrupted(session):
    session.value("import asyncio, time\nasync def block():\n    time.sleep(1000)\n"
                  "job = asyncio.create_task(block())")
    verdict = session.eval("1", "--timeout", "1s")
    assert (verdict["status"], verdict["state_lost"]) == ("timeout", False)
    assert session.value("job.done()") == "True"


def test_what_pip_installs_can_be_imported_at_once(open_session, tmp_path):
    wheel = make_wheel(tmp_path, "fresh", {"six.py": "origin = 'user'", "fresh.pth": "deeper\n",
                                           "deeper/by_path_file.py": ""})
    session = open_session("--python", "--input", wheel)
    assert session.eval("import by_path_file")["error"]["type"] == "ModuleNotFoundError"
    session.sh("python3 -m pip install -q --user --no-index --break-system-packages *.whl")
    # The system has a six too.
    assert session.value("import by_path_file, six; six.origin") == "'user'"


def test_plotly_and_pil_need_no_viewer(open_session):
    session = open_session("--python", "--timeout", "5m")
    session.value("import plotly.graph_objects as go\n"
                  "figure = go.Figure(go.Bar(y=[1, float('nan')]))")
    for code in "figure", "figure.show()", "display(figure)":
        output, = session.eval(code)["outputs"]
        assert output["application/vnd.plotly.v1+json"]["data"] == [{"type": "bar", "y": [1, None]}]
    output, = session.eval("import PIL.Image; PIL.Image.new('L', (1, 1)).show()")["outputs"]
    assert "image/png" in output


def test_each_new_picture_is_a_file_too(open_session):
    session = open_session("--python", "--timeout", "5m")
    first = session.eval("import matplotlib.pyplot as plt\nfigure, axes = plt.subplots()")
    assert [file["path"] for file in first["files"]] == ["figure-1.png"]
    assert session.sh("base64 -w0 figure-1.png") == first["outputs"][0]["image/png"]
    unchanged = session.eval("figure.savefig('/tmp/same.png'); plt.savefig('/tmp/empty.png')")
    assert (unchanged["outputs"], unchanged["files"]) == ([], [])
    assert session.call("eval", "axes.set_title('new');").stdout == ""
    assert session.sh("ls").split() == ["figure-1.png", "figure-2.png"]


def test_any_data_stays_within_its_output(session):
    verdict = session.eval(
        "display({'a': 'x\\0\\\\u0000\\ud800\\x9b',"
        " 'b': {1: float('inf'), '1': b'\\xff'}}, raw=True)\n"
        "deep = []\nfor _ in range(100): deep = [deep]\n"
        "display({'c': deep}, raw=True)\ndisplay(2)")
    assert verdict["outputs"] == [
        {"a": "x\ufffd\\u0000?\x9b", "b": {"1": base64.b64encode(b"\xff").decode()}},
        {"text/plain": "2"}]
    assert verdict["outputs_truncated"]


def test_forged_outputs_reach_no_other_key(session):
    lines = b'{"a":1}],"status":"forged","x":[\n[1]\n{"kept":"\\u001b"}\n'
    printed = session.call(
        "eval", "--json", f"display.__self__.outputs.lines.append((None, {lines!r}))").stdout
    assert json.loads(printed)["outputs"] == [{"kept": "\x1b"}]
    assert "forged" not in printed and "\x1b" not in printed


@pytest.mark.parametrize("version, folder", [
    ("3, 8", lambda: tool("oldest_python", "python3")),
    ("3, 14", lambda: tool("newest_python", "python3")),
], ids=["3.8", "3.14"])
def test_other_pythons_give_the_same(open_session, session, version, folder):
    prefix = folder().parent.parent
    other = open_session("--python", "--mount", f"{prefix}:/opt/python",
                         "--env", "PATH=/opt/python/bin:/usr/bin:/bin")
    assert other.value("import sys; sys.version_info[:2]") == f"({version})"

    def seen(verdict):
        return (verdict["stdout"], verdict["stderr"], verdict["outputs"], verdict["state_lost"],
                verdict["error"] and verdict["error"]["type"])

    for code in [*notebook.PLAIN, *notebook.ERRORS, *notebook.TASKS, *notebook.DISPLAY]:
        if not any(word in code for word in ("match x", "IPython", "show(")):
            assert seen(other.eval(code)) == seen(session.eval(code)), code
    assert other.eval("await asyncio.sleep(1000)", "--timeout", "0.3s")["status"] == "timeout"
    other("pause")
    assert other.fork().value("kept") == "1"

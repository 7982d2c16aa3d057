"""Jupyter kernels, and several interpreters in one session."""

import base64
import json
import os

from harness import time_limits, tool, wait_until
from harness.runtime import unique


def listed(session):
    return [(each["name"], each["kernel"])
            for each in json.loads(session.call("interpreters", "--json").stdout)]


def test_r_keeps_a_variable_across_a_hibernation_and_plots(open_session):
    session = open_session("--kernel", "ir", "--timeout", "5m")
    session.value("set.seed(1); kept <- c(1, 4, 9)")
    session.rest()
    assert session.call("eval", "sum(kept)").stdout == "[1] 14\n"
    plot, = session.eval("plot(kept)")["outputs"]
    assert base64.b64decode(plot["image/png"]).startswith(b"\x89PNG")
    assert session.eval("cat(nchar(readline()))")["stdout"] == "0"
    failed = session.eval("stop('why')")
    assert failed["exit_status"] == 1 and "why" in failed["error"]["message"]
    for seconds in time_limits(1):
        slow = session.eval("file.create('began'); Sys.sleep(1000)", "--timeout", f"{seconds}s")
        if slow["files"]:
            break
    assert (slow["status"], slow["state_lost"]) == ("timeout", False)
    copy = session.fork()
    ours, theirs = (each.eval("cat(kept[3], runif(1))")["stdout"].split()
                    for each in (session, copy))
    assert ours[0] == theirs[0] == "9" and ours[1] != theirs[1]
    assert copy.eval("quit()")["state_lost"]


def test_magics_and_commands_under_gvisor(open_session, monkeypatch):
    monkeypatch.setenv("PATH", f"{tool('runsc').parent}:{os.environ['PATH']}")
    session = open_session("--kernel", "python3", "--isolation", "gvisor", "--timeout", "5m")
    assert session.eval("!echo shell")["stdout"] == "shell\r\n"
    assert session.value("%%capture caught\nprint('in')") is None
    assert session.value("caught.stdout") == "'in\\n'"
    assert "Return the number of items" in session.call("eval", "len?").stdout
    assert "\x1b" not in session.eval("1 / 0")["error"]["traceback"]


def test_what_is_missing_is_named(runtime, session, tmp_path):
    def refusal(*options):
        return session.named(unique("none")).fails("open", *options)

    assert "it has: ir, python3" in refusal("--kernel", "julia")
    assert "is not a name" in refusal("--kernel", "a'b")
    (tmp_path / "jupyter_client.py").write_text("raise ImportError")
    line = refusal("--kernel", "ir", "--mount", f"{tmp_path}:/hiding", "--env",
                   "PYTHONPATH=/hiding")
    assert "install python3-jupyter-client" in line and "r-cran-irkernel" in line
    assert line.count("\n") == 1
    assert "no such kernel" in session.fails("eval", "--kernel", "julia", "1")
    assert listed(session) == [("default", None)] and runtime.ids() == [session.id]


def test_another_kernel_is_reached_over_tcp_and_may_be_interrupted_by_a_message(make_pool,
                                                                                tmp_path):
    # Behind a shell, as one from conda or a virtual environment often is.
    folder = tmp_path / "kernels/asked"
    folder.mkdir(parents=True)
    (folder / "start").write_text('python3 -m ipykernel_launcher -f "$1"; true')
    (folder / "kernel.json").write_text(json.dumps({
        "argv": ["sh", "{resource_dir}/start", "{connection_file}"], "display_name": "asked",
        "language": "python", "interrupt_mode": "message", "env": {"GIVEN": "${HOME}/x"}}))
    session = make_pool(1, "--kernel", "asked", "--mount", f"{folder.parent}:/opt/kernels",
                        "--env", "JUPYTER_PATH=/opt", "--timeout", "5m").claim()
    assert session.value("get_ipython().kernel.parent.transport") == "'tcp'"
    code = ("import os, signal, time\nsignal.signal(2, signal.SIG_IGN)\n"
            "type(get_ipython().kernel)._send_interupt_children = lambda _: asked.append(1)\n"
            "asked = []\nprint(os.environ['GIVEN'], flush=True)\nwhile not asked: time.sleep(0.01)")
    for seconds in time_limits(1):
        verdict = session.eval(code, "--timeout", f"{seconds}s")
        if verdict["stdout"]:
            break
    assert (verdict["stdout"], verdict["state_lost"]) == ("/home/sandbox/x\n", False)


def test_each_interpreter_has_its_own_variables(session):
    def value(session, code, *options):
        verdict = session.eval(code, "--timeout", "5m", *options)
        error = verdict["error"]
        return error["type"] if error else verdict["result"], verdict["state_lost"]

    other, jupyter = ("--interpreter", "other"), ("--kernel", "python3")
    for number, options in enumerate([(), other, jupyter]):
        assert value(session, "x", *options) == ("NameError", False)
        value(session, f"import os, random; random.seed(1); x = {number}", *options)
    assert listed(session) == [("default", None), ("other", None), ("python3", "python3")]
    assert "is the built-in one" in session.fails("eval", *other, *jupyter, "1")

    # They run at the same time.
    waiting = session.spawn("eval", *other, "print('waits')\nwhile not os.listdir(): pass")
    assert waiting.stdout.readline() == "waits\n"
    session.value("os.mkdir('go')")
    assert waiting.wait() == 0

    session.rest()
    copy = session.fork()
    assert listed(copy) == listed(session)
    assert [value(copy, "x", *each)[0] for each in [(), other, jupyter]] == ["0", "1", "2"]
    assert value(copy, "random.random()", *other) != value(session, "random.random()", *other)
    assert value(copy, "os._exit(1)", *other)[1] and not value(copy, "1", *other)[1]
    assert value(copy, "x") == ("0", False)


def test_a_reset_ends_a_cell_and_forgets_its_variables(open_session):
    session = open_session("--preload", "loaded = 1")
    session.value("x = 1")
    session.call("reset")
    assert session.value("loaded, 'x' in dir()") == "(1, False)"
    busy = session.spawn("eval", "--interpreter", "busy",
                         "print('loaded' in dir())\nwhile True: pass")
    assert busy.stdout.readline() == "False\n"
    session.call("reset", "busy")
    assert busy.wait() == 137 and listed(session) == [("default", None)]
    wait_until(lambda: session.programs().count("python3") == 1)
    assert "no interpreter busy" in session.fails("reset", "busy")
    assert "is not a name" in session.fails("eval", "--interpreter", "../x", "1")


def test_the_number_of_interpreters_is_bounded(open_session):
    session = open_session("--memory", "1G")
    for number in range(31):
        session.call("eval", "--interpreter", number, "")
    assert "31 interpreters" in session.fails("eval", "--interpreter", "more", "")
    session.call("reset", "7")
    assert session.call("eval", "--interpreter", "more", "1").stdout == "1\n"


def test_a_kernel_that_exits_or_starts_beside_odd_files(open_session):
    session = open_session("--kernel", "python3", "--timeout", "5m")
    verdict = session.eval("open('email.py', 'w').close(); open('mine.py', 'w').close(); exit()")
    assert (verdict["status"], verdict["state_lost"]) == ("exited", True)
    assert session.value("import mine; mine.__file__") == "'/workspace/mine.py'"

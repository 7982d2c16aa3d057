"""The lasting interpreter."""

import pytest

from harness import time_limits, wait_until
from harness.process import child_named

pytestmark = pytest.mark.usefixtures("tier")


def test_a_cell_gives_its_last_expression_and_keeps_its_variables(session):
    assert session.value("x = 'é'") is None
    assert session.value("def twice(v):\n    return v * 2\ntwice(x)") == "'éé'"
    assert session.value("") is None
    assert session.value("import pickle; pickle.loads(pickle.dumps(twice))(2)") == "4"
    assert session.call("eval", input="print('said')\r\nx\r\n").stdout == "said\n'é'\n"
    assert session.value("_ + '!'") == "'é!'"
    assert session.value("import asyncio\ny = await asyncio.sleep(0, 2)\n"
                         "await asyncio.sleep(0, y * 2)") == "4"
    session.eval("import sys; sys.stdout.close(); exit()")
    assert session.eval("print(repr(sys.stdin.read()))")["stdout"] == "''\n"
    session.sh("echo 'value = 7' >mine.py")
    assert session.value("import mine; mine.value") == "7"


@pytest.mark.parametrize("code, kind, message", [
    ("def f():\n    raise ValueError('bad')\nf()", "ValueError", "bad"),
    ("1 +", "SyntaxError", "invalid syntax"),
    ("import sys; sys.exit(4)", "SystemExit", "4"),
    ("input()", "EOFError", "EOF"),
])
def test_an_error_is_structured_and_loses_nothing(session, code, kind, message):
    session.value("kept = 1")
    verdict = session.eval(code)
    error = verdict["error"]
    assert (verdict["exit_status"], verdict["result"], error["type"]) == (1, None, kind)
    assert message in error["message"] and "<cell 2>" in error["traceback"]
    assert "<stdin>" not in error["traceback"] and "ast.py" not in error["traceback"]
    assert session.value("kept") == "1"


def test_all_output_is_caught(session):
    verdict = session.eval("import ctypes, os, subprocess, sys\n"
                           "print('python'); subprocess.run(['echo', 'child'])\n"
                           "os.write(2, b'raw\\xff'); sys.stderr.write('unflushed')\n"
                           "_ = ctypes.CDLL(None).printf(b'c')")
    assert (verdict["stdout"], verdict["stderr"]) == ("python\nchild\nc", "raw\ufffdunflushed")
    verdict = session.eval("print('x' * 10**6); 'y' * 10**6", "--max-output", "2K")
    assert verdict["stdout_truncated"] and verdict["stdout_bytes"] == 10**6 + 1
    assert len(verdict["result"]) <= 2048 and "[...]" in verdict["result"]


def test_processes_of_a_cell(session, tier):
    assert session.value("import multiprocessing\ndef square(n): return n * n\n"
                         "workers = multiprocessing.Pool(2)\nworkers.map(square, [3])") == "[9]"
    session.rest()
    assert session.value("workers.map(print, ['late']), workers.map(square, [4])[0]") == (
        "([None], 16)")
    assert session.value("import os\nchild = os.fork()\nchild and os.waitpid(child, 0)[1]") == "0"


@pytest.mark.parametrize("code", [
    "while True: pass",
    "import os; os.system('sleep 1000 & sleep 1000'); os.system('sleep 1000')",
    "await asyncio.sleep(1000)",
])
def test_a_timeout_interrupts_the_cell_and_keeps_the_variables(session, code):
    session.value("import asyncio")
    for seconds in time_limits(1):
        verdict = session.eval(f"kept = 1; print('set', flush=True)\n{code}",
                               "--timeout", f"{seconds}s")
        if verdict["stdout"]:
            break
    assert (verdict["status"], verdict["exit_status"], verdict["state_lost"]) == (
        "timeout", 124, False)
    wait_until(lambda: "sleep" not in session.programs())
    assert session.value("kept") == "1"


def test_a_cell_is_interrupted_when_its_caller_dies(session):
    caller = session.spawn("eval", "kept = 1\nwhile True: print('old')")
    assert caller.stdout.readline() == "old\n"
    caller.kill()
    verdict = session.eval("kept")
    assert (verdict["result"], verdict["stdout"]) == ("1", "")


@pytest.mark.parametrize("code, status", [
    ("import os; os._exit(3)", "exited"),
    ("import ctypes; ctypes.string_at(0)", "signaled"),
    ("b'x' * 2**30", "oom"),
    ("while True: pass", "timeout"),
])
def test_a_lost_interpreter_is_reported_once_and_the_files_stay(open_session, code, status):
    session = open_session("--preload", "loaded = 1", "--memory", "128M")
    session.value("gone = open('file', 'w').write('kept')")
    deaf = "import signal; signal.signal(2, signal.SIG_IGN); print('deaf', flush=True)"
    for seconds in time_limits(1 if status == "timeout" else 30):
        verdict = session.eval(f"{deaf}\n{code}", "--timeout", f"{seconds}s")
        if verdict["stdout"] or verdict["state_lost"]:
            break
    assert (verdict["status"], verdict["state_lost"]) == (status, True)
    assert session.value("loaded, 'gone' in dir(), open('file').read()") == "(1, False, 'kept')"


def test_a_loss_between_calls_is_reported_by_the_next(session):
    pid = session.value("import os; os.getpid()")
    session.sh(f"echo 'raise SystemExit' >ast.py; kill -9 {pid}")
    wait_until(lambda: "python3" not in session.programs())
    verdict = session.eval("1")
    assert (verdict["result"], verdict["state_lost"]) == ("1", True)
    assert session.value("2") == "2"


def test_the_answer_is_read_without_privileges(session):
    caller = session.spawn("eval", "import os\nprint('running')\nwhile not os.listdir(): pass")
    assert caller.stdout.readline() == "running\n"
    status = (child_named(caller.pid, "runcage-reader") / "status").read_text()
    assert "Uid:\t65534\t65534\t65534" in status and "CapPrm:\t0000000000000000" in status
    assert "Seccomp:\t2" in status
    assert "Uid:\t0\t0\t0" in open(f"/proc/{caller.pid}/status").read()
    session.sh("touch done")
    assert caller.communicate() == ("", "")


def test_a_forged_reply_is_only_an_error(session):
    verdict = session.eval(
        "import os, sys\nframe = sys._getframe()\n"
        "while 'reply' not in frame.f_locals: frame = frame.f_back\n"
        "os.write(frame.f_locals['reply'], b'\\1\\0\\0\\0\\xfe\\xff\\xff\\xff')")
    assert verdict["error"]["type"] == "SessionError"
    assert session.value("1") == "1"


def test_large_code_and_a_large_result(open_session):
    session = open_session("--python", "--file-size", "1K")
    result = session.call("eval", input=f"'{'x' * 3_000_000}'").stdout
    assert result == f"'{'x' * 3_000_000}'\n"

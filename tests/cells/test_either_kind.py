"""What holds for the built-in interpreter and for a Jupyter kernel alike."""

from harness import time_limits, wait_until

DRAW = "random.random()"


def time_out(session, code, waiting="while True: time.sleep(0.01)"):
    for seconds in time_limits(1):
        verdict = session.eval(f"{code}\nprint('set', flush=True)\n{waiting}",
                               "--timeout", f"{seconds}s")
        if verdict["stdout"] or verdict["state_lost"]:
            return verdict


def test_a_timeout_ends_only_what_that_cell_has_started(open_session, kind):
    session = open_session(*kind)
    # Its children too, whenever they begin.
    session.value("import subprocess, time\nserver = subprocess.Popen(\n"
                  "    ['sh', '-ec', 'while :; do sleep 0.1; done'])")
    verdict = time_out(session,
                       "subprocess.Popen(['sh', '-c', 'trap \"\" INT; tail -f /dev/null & wait'])")
    assert (verdict["status"], verdict["state_lost"]) == ("timeout", False)
    wait_until(lambda: "tail" not in session.programs())
    assert session.value("time.sleep(0.3); server.poll()") is None

    assert not time_out(session, "import asyncio", "await asyncio.sleep(1000)")["state_lost"]
    caller = session.spawn("eval", "while True: print('old', flush=True); time.sleep(0.01)")
    assert caller.stdout.readline() == "old\n"
    caller.kill()
    verdict = session.eval("server.poll() is None")
    assert (verdict["result"], verdict["stdout"]) == ("True", "")


def test_a_loss_is_reported_once(open_session, kind):
    session = open_session(*kind, "--preload", "import os, signal, time", "--memory", "400M")
    deaf = time_out(session, "gone = signal.signal(2, signal.SIG_IGN)")
    assert (deaf["status"], deaf["state_lost"]) == ("timeout", True)
    assert session.value("'gone' in dir()") == "False"
    full = session.eval("b'x' * 2**30")
    assert (full["status"], full["state_lost"]) == ("oom", True)
    pid = session.value("os.getpid()")
    session.sh(f"kill -9 {pid}")
    wait_until(lambda: "python3" not in session.programs())
    verdict = session.eval("os.sep")
    assert (verdict["result"], verdict["state_lost"]) == ("'/'", True)


def test_it_hibernates_and_is_copied(make_pool, kind):
    pool = make_pool(1, *kind, "--preload", "import random; random.seed(1); kept = 1")
    first, second = pool.claim(), pool.claim()
    assert first.value(DRAW) != second.value(DRAW)
    first.value("kept = 2")
    first.rest()
    copy = first.fork()
    assert [each.value("kept") for each in (first, second, copy)] == ["2", "1", "2"]
    assert first.value(DRAW) != copy.value(DRAW)


def test_outputs_are_bounded_and_text_needs_no_json(open_session, kind):
    session = open_session(*kind)
    code = "print('a', flush=True); display('b'); print('c'); 'd'"
    assert session.call("eval", code).stdout == "a\n'b'\nc\n'd'\n"
    large = "display({'text/plain': 'small', 'text/html': 'x' * 5000}, raw=True); 1"
    whole, cut = session.eval(large), session.eval(large, "--max-output", "2K")
    assert (len(whole["outputs"][0]), whole["outputs_truncated"]) == (2, False)
    assert cut["outputs"] == [{"text/plain": "small"}, {"text/plain": "1"}]
    assert cut["outputs_truncated"]

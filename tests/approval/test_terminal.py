"""Asking a person."""

import signal

import pytest

from harness import BUILD

PROMPT = "Run it? [y/N"


def marking(shared, *options):
    return ["sandbox", "--approve", *options, "--mount", f"{shared}:/shared:rw", "--",
            "touch", "/shared/ran"]


@pytest.mark.parametrize("answer, status", [
    ("y\n", 0), ("YES\n", 0), ("n\n", 126), ("\n", 126), ("yes, but not now\n", 126),
    ("\x04", 126), ("\x03", 126)])
def test_only_a_yes_runs_it(runtime, on_terminal, shared, answer, status):
    terminal, child = on_terminal(*marking(shared))
    shown = terminal.read_until(PROMPT)
    assert "Command: touch /shared/ran\n" in shown
    assert f"Mount: {shared} at /shared, WRITABLE\n" in shown
    assert "Mount: /usr at /usr, read-only\n" in shown
    assert not (shared / "ran").exists()
    terminal.write(answer)
    assert child.wait() in ([status] if answer != "\x03" else [status, -signal.SIGINT])
    assert (shared / "ran").exists() == (status == 0)
    runtime.assert_clean()


def test_neither_standard_input_nor_typing_ahead_answers(on_terminal, shared):
    terminal, child = on_terminal(*marking(shared, "--approve-timeout", "500ms"), typed_ahead="y\n")
    assert "no answer in time" in child.communicate("y\n")[1]
    assert (child.returncode, list(shared.iterdir())) == (126, [])


def test_no_terminal_means_no(runtime, shared):
    assert "no terminal" in runtime.fails(*marking(shared), start_new_session=True)
    assert not (shared / "ran").exists()


def test_the_workloads_text_stays_text(on_terminal, tmp_path):
    (tmp_path / "job").write_text("a\x1b[2J\rb\u202e\u200b\nCommand: true\n" + "x" * 74 + "Root:")
    terminal, child = on_terminal("sandbox", "--approve", "--input", tmp_path / "job", "--",
                                  "echo", "it's\x1b[8m", "a b\nc", "")
    shown = terminal.read_until(PROMPT).split("\n", 1)[1]
    assert shown.replace("\n", "").isprintable()
    assert "  | a\\x1b[2J\\x0db\\u{202e}\\u{200b}\n  | Command: true\n" in shown
    assert "x\n  + Root:\n" in shown
    assert "Command: echo 'it'\\''s\\x1b[8m' 'a b\\x0ac' ''\n" in shown


def test_a_long_file_is_cut_and_can_be_viewed_whole(on_terminal, tmp_path):
    (tmp_path / "job").write_text("".join(f"line {n}\n" for n in range(5000)))
    terminal, child = on_terminal("sandbox", "--approve", "--input", tmp_path / "job", "--", "cat")
    shown = terminal.read_until("whole] ")
    assert "NOT SHOWN" in shown and "line 4999" not in shown
    terminal.write("v\n")
    assert "line 4999" in terminal.read_until("[y/N] ")
    terminal.write("y\n")
    assert child.communicate("for the command")[0] == "for the command"


def test_a_profile_asks_before_run(runtime, on_terminal, bundle):
    asking = runtime.under({"hooks": {"createRuntime": [{"path": BUILD / "approve"}]}})
    terminal, child = on_terminal("run", "--bundle", bundle.args("echo", "ran").save(), "c",
                                  under=asking)
    assert "Command: echo ran\n" in terminal.read_until(PROMPT)
    terminal.write("y\n")
    assert child.communicate()[0] == "ran\n"

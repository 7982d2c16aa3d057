"""What the init of the last release cannot do is refused by name, and its session lives on."""


def test_a_session_of_the_release_refuses_them(upgrade, open_session):
    session = open_session()
    session.sh("echo kept >file")
    upgrade()
    for options in ["--cwd", "/"], ["--env", "A=1"], ["--user", "0"], ["--tty"], ["--detach"]:
        said = session.fails("exec", *options, "--", "touch", "ran")
        assert options[0] in said and "earlier runcage" in said
    for words in (["jobs"], ["logs", "1"], ["kill", "1"], ["get", "/tmp/a", "-"],
                  ["put", "-", "/tmp/a"]):
        assert "earlier runcage" in session.fails(*words)
    session.call("put", "-", "/workspace/new", input="streamed")
    assert session.call("get", "new", "-").stdout == "streamed"
    assert session.sh("ls") == "file\nnew"


def test_its_interpreter_gives_outputs_and_is_the_only_one(upgrade, open_session):
    session = open_session("--preload", "kept = 1")
    upgrade()
    assert session.eval("kept")["outputs"] == [{"text/plain": "1"}]
    assert session.call("eval", "kept").stdout == "1\n"
    for words in ["eval", "--interpreter", "b", "1"], ["eval", "--kernel", "ir", "1"], ["reset"]:
        assert "earlier runcage" in session.fails(*words)
    # Today's driver, under that init.
    assert session.eval("import os; os._exit(0)")["state_lost"]
    assert len(session.eval("display(kept); kept")["outputs"]) == 2

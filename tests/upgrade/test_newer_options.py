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

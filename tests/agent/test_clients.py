"""examples/agent-loop and examples/agent-tool, with the clients from npm."""

import json
import shutil

from harness import TOP, execute, program, wait_until


def test_the_agent_loop(example, serve, criu):
    folder = example("agent-loop")
    template = json.loads((folder / "templates/analyst.json").read_text())
    server = serve(templates={"analyst": {**template, "pool": 1}})
    said = execute("./agent.mjs", "sales.csv", "out", cwd=folder, env=server.environment(),
                   timeout=300).stdout
    assert "AttributeError" in said and "'north': 16.0" in said and said.endswith("[a figure]\n")
    assert (folder / "out/figure-1.png").read_bytes().startswith(b"\x89PNG")
    assert not server.ids()


def test_the_agent_tool(example, runtime, with_runcage):
    folder = example("agent-tool")
    (folder / "data").mkdir()
    (folder / "data/given").write_text("21")
    client = shutil.copy(TOP / "tests/agent/mcp_client.mjs", folder)
    said = execute(program("node"), client, "x = 2 * int(open('data/given').read()); x",
                   "print(x, file=open('made', 'w')); print('a' * 99999); 1 / 0",
                   cwd=folder, env=with_runcage).stdout
    first, second = [(result["isError"], result["content"][0]["text"])
                     for result in map(json.loads, said.splitlines())]
    assert first == (False, "42")
    assert second[0] and "ZeroDivisionError" in second[1] and len(second[1]) < 20000
    wait_until(lambda: not runtime.ids(), "the session to be closed")
    assert (folder / "results/made").read_text() == "42\n"

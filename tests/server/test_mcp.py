import json
import signal

from harness import TIMEOUT, tool, wait_until
from server.conftest import run_node


def call(id, name, **arguments):
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call",
            "params": {"name": name, "arguments": arguments}}


def tell(process, message):
    process.stdin.write(json.dumps(message) + "\n")
    process.stdin.flush()


def test_both_clients_run_a_command_and_get_a_plot(serve, runtime):
    server = serve()
    failures = run_node("mcp.mjs", tool("sdks"), server.environment(), *runtime.argv("mcp"))
    assert len(failures) == 4 and not any(failures.values()), failures
    # A session's sandbox has ended with it, and the stateless client's stays for its key.
    assert len(server.ids()) == 1
    wait_until(lambda: set(runtime.ids()) == server.ids(), "the sessions of `mcp` to end")


def test_sessions_and_keys_have_sandboxes_of_their_own(serve):
    server = serve()

    def run(command, key=0, **headers):
        answer = server("POST", "/mcp", call(1, "run_command", command=command), key, headers)
        return answer.expect(200).json["result"]["content"][0]["text"]

    one = {"Mcp-Session-Id": "one"}
    run("touch mine", **one)
    assert [run("ls", **one), run("ls", key=1, **one), run("ls")] == ["mine\n", "", ""]
    named = server.create()
    named.write("named", b"")
    assert run("ls", **{"E2b-Sandbox-Id": named.id}) == "named\n"


def test_a_call_is_cancelled_and_bad_lines_are_answered(runtime):
    process = runtime.spawn("mcp", "--timeout", "1h")
    tell(process, call(1, "run_command", command="touch begun; sleep 3000"))

    def ask(command):
        tell(process, call("other", "run_command", command=command))
        answer = json.loads(process.stdout.readline())
        assert answer["id"] == "other"
        return answer["result"]["content"][0]["text"]

    wait_until(lambda: "sleep" in ask("cat /proc/[0-9]*/comm").split())
    tell(process, {"jsonrpc": "2.0", "method": "notifications/cancelled",
                   "params": {"requestId": 1}})
    wait_until(lambda: "sleep" not in ask("cat /proc/[0-9]*/comm").split())
    output, _ = process.communicate('{no\n\n{"id": 2, "method": "other"}\r\n[]', timeout=TIMEOUT)
    assert [json.loads(line)["error"]["code"] for line in output.splitlines()] == [
        -32700, -32601, -32600]
    assert process.returncode == 0
    runtime.assert_clean()


def test_a_killed_one_leaves_no_session(runtime):
    process = runtime.spawn("mcp")
    tell(process, {"id": 1, "method": "ping"})
    assert json.loads(process.stdout.readline())["result"] == {} and len(runtime.ids()) == 1
    process.send_signal(signal.SIGKILL)
    process.communicate(timeout=TIMEOUT)
    runtime.assert_clean()


def test_an_ordinary_user_has_it_too(runtime, user):
    line = json.dumps(call(1, "run_python", code="6 * 7"))
    output = runtime.as_user(user)("mcp", input=line).stdout
    assert json.loads(output)["result"]["content"] == [{"type": "text", "text": "42"}]

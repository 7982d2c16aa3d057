"""Every example of every page is run or checked, unless NOT_RUN says why not."""

import inspect
import json
import re
import shlex

import pytest
import yaml

from docs.pages import EXAMPLES
from harness import TOP, execute, tool

# Patterns for a command, or for a whole block of another language.
NOT_RUN = {
    r"^(\w+=\S+ )*(\./)?scripts/": "runs tests, the benchmark or the demo",
    r"^\./autogen\.sh": "installs; tests/package does that, on an overlay",
    r"^sudo apt ": "changes the host; scripts/build-on-debian-13 builds with only those packages",
    r"^sudo install .*runcage\.conf": "changes the host; tests/harness/engines.py loads that file",
    r"^sudo systemctl ": "changes the host",
    r"^kubectl ": "needs a cluster; tests/kubernetes/test_pods.py applies these manifests",
    r"^helm |^skopeo copy docker-archive:":
        "needs a cluster or a registry; tests/kubernetes imports that image and installs the chart",
    r"\bpip install ": "needs the internet; tests/egress/test_clients.py has an index for pip",
    r"^npm install |\b(browsers|shop)\b": "needs the internet; tests/agent runs these examples",
    r"^runcage serve --templates templates$|^\./agent\.mjs ":
        "takes two shells; tests/agent runs these examples",
    r'"limit":"audit"': "takes a flood, which tests/egress/test_audit.py makes",
    r"---> |--decode--> ": "a diagram",
}


def is_run(text):
    return not any(re.search(pattern, text) for pattern in NOT_RUN)


def parts_of(example):
    if example.language in ("sh", "console"):
        return [command.line for command in example.commands()]
    return [example.text]


def matches(shown, output):
    """An ellipsis stands for any part of a line, or on a line of its own for any lines."""
    pattern = re.sub(r"(?m)^…\\\n", r"(?:.*\\n)*", re.escape(shown)).replace("…", ".*")
    return re.fullmatch(pattern, output)


def check_commands(stage, example):
    commands = [command for command in example.commands() if is_run(command.line)]
    stage.prepare("\n".join(command.line for command in commands))
    for command in commands:
        status, output = stage.run(command.line)
        shows_failure = (command.shown or "").startswith("runcage: ")
        assert (status != 0) == shows_failure, f"{command.line} exited with {status}: {output}"
        assert command.shown is None or matches(command.shown, output), output
        for quoted in re.findall(r' # "(.*)"$', command.line):
            assert quoted in output


def check_audit_line(stage, text):
    stage.prepare(text)
    stage.must(f"runcage sandbox --audit log -- {shlex.join(json.loads(text)['argv'])} || true")
    lines = [stage.replaced(text), *(stage.folder / "log").read_text().splitlines()]
    shown, *logged = [{**event, "time": len(event["time"]), "id": bool(event["id"])}
                      for event in map(json.loads, lines)]
    assert shown in logged


def with_server(stage, command, options=""):
    stage.must(f"runcage serve --listen 0 {options} >env & trap 'kill $!; wait' EXIT; "
               f"until test -s env; do kill -0 $!; sleep 0.05; done; . ./env; {command}")


def check_script(stage, example):
    (stage.folder / "node_modules").symlink_to(tool("sdks").parents[1] / "node_modules")
    (stage.folder / "example.mjs").write_text(example.text)
    with_server(stage, "node example.mjs >output; test -s output && ! grep undefined output")


def check_json(stage, example):
    """A line of an audit log, Docker's or MCP's configuration, a template, or else a profile."""
    keys = json.loads(example.text).keys()
    file = stage.folder / "example.json"
    file.write_text(example.text)
    if "event" in keys:
        check_audit_line(stage, example.text)
    elif "mcpServers" in keys:
        for server in json.loads(example.text)["mcpServers"].values():
            command = shlex.join([server["command"], *server["args"]])
            stage.must(f"""echo '{{"id": 1, "method": "tools/list"}}' | {command} | grep run_""")
    elif "pool" in keys:
        with_server(stage, """curl -f $E2B_API_URL/execute -H "X-API-Key: $E2B_API_KEY" """
                    """-d '{"code": "1", "template": "example"}'""", "--templates .")
    elif "runtimes" in keys:
        execute(tool("docker", "dockerd"), "--validate", "--userland-proxy=false",
                "--config-file", file)
    else:
        stage.must(f"runcage --profile {file} explain --bundle {stage.fixture('bundle').save()}")


def check_yaml(_, example):
    """It is values for the chart, or one of the manifests that tests/kubernetes applies."""
    if example.text.startswith("profiles:"):
        execute(tool("helm"), "template", TOP / "charts/runcage", "--values=-", input=example.text)
        return
    applied = [manifest for path in TOP.glob("examples/kubernetes/*.yaml")
               for manifest in yaml.safe_load_all(path.read_text())]
    for manifest in yaml.safe_load_all(example.text):
        assert manifest in applied


def check_python(stage, example):
    """It is a test."""
    names = {}
    exec(example.text, names)
    (test,) = [value for name, value in names.items() if name.startswith("test_")]
    test(*map(stage.fixture, inspect.signature(test).parameters))


CHECKS = {"sh": check_commands, "console": check_commands, "json": check_json, "yaml": check_yaml,
          "python": check_python, "js": check_script}


@pytest.mark.parametrize("example", [
    example for example in EXAMPLES
    if example.language != "mermaid" and any(map(is_run, parts_of(example)))], ids=str)
def test_example(stage, example):
    assert example.language in CHECKS, "name the block's language, or add it to NOT_RUN"
    CHECKS[example.language](stage, example)


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_what_is_not_run_is_in_a_page_and_names_files_that_exist(pattern):
    parts = [part for example in EXAMPLES for part in parts_of(example) if re.search(pattern, part)]
    assert parts
    said = "\n".join([*parts, NOT_RUN[pattern]])
    for path in re.findall(r"\b(?:scripts|tests|examples)/[\w./-]*\w", said):
        assert (TOP / path).exists()


@pytest.mark.parametrize("shown, output, expected", [
    ("a.c\n", "a.c\n", True), ("a.c\n", "abc\n", False), ("a\n", "a\nb\n", False),
    ("a…c\n", "abbc\n", True), ("a…c\n", "a\nc\n", False), ("…\nb\n…\n", "a\na\nb\n", True)])
def test_shown_output_is_compared_whole(shown, output, expected):
    assert bool(matches(shown, output)) == expected

"""`profile check`, and what `profile suggest` makes of odd logs."""

import json
import resource

import pytest

pytestmark = pytest.mark.not_in_vm

RULES = {"version": 1, "name": "dry", "hardened": True, "network": "none", "readonlyRoot": True,
         "limits": {"memory": 512 << 20, "millicpus": 1000, "pids": 256, "fileSize": 1 << 30,
                    "disk": 256 << 20}, "ceilings": {"pids": 256}}


@pytest.mark.parametrize("text, line, cause", [
    ('{\n"network": "none"\n"audit": "/a"}', 3, "parse error"),
    ('{\n\n"readonlyRot": true}', 3, 'did you mean "readonlyRoot"'),
    ('{"limits": {\n"cpus": 1,\n"memory": "lots"}}', 3, "limits.memory: expected a size"),
    ('{"Capabilities": [\r\n"KILL",\r\n"CAP_CHWON"]}', 3, '"CAP_CHWON" is not a capability'),
    ('\ufeff{"allowSyscalls": [\n"unshore",\n"mount"]}', 2, 'the nearest is "unshare"'),
    ('{"writablePaths": ["/a",\n"/a/../proc"]}', 2, "belongs to the kernel"),
    ('{"allowHosts": ["a.test",\n"b.test:0"]}', 2, "expected a port"),
    ('{"hooks": {"prestart": [{"path": "/a"},\n{\n"path": "a"}]}}', 3, "absolute path"),
    ('{\n"extends": "nonesuch"}', 2, "there is no /etc/runcage/profiles/nonesuch.json"),
    ('{\n"extends": "p.json"}', 2, "leads in a circle"),
    ('{\n"enforce": false}', 2, 'needs "audit"'),
    ('{"isolation": "microvm",\n"audit": "/a"}', 2, "microvm has no audit log"),
    ('{"isolation": "gvisor", "audit": "/a",\n"enforce": false}', 2, "gvisor has no dry run"),
])
def test_check_names_the_line_and_the_cause(runtime, tmp_path, text, line, cause):
    (tmp_path / "p.json").write_text(text)
    message = runtime.fails("profile", "check", "p.json", cwd=tmp_path)
    assert message.startswith(f"runcage: p.json: line {line}") and cause in message
    assert message.count("line ") == 1


def test_check_reads_the_headers_to_inject(runtime, tmp_path):
    profile, headers = tmp_path / "p.json", tmp_path / "headers"
    profile.write_text(json.dumps({"injectHeaders": {"a.test": str(headers)}}))
    assert "cannot be read on this host" in runtime("profile", "check", profile).stderr
    headers.write_text("Key: a")
    assert runtime("profile", "check", profile).stderr == ""
    headers.write_text("Key: a\nb")
    assert "line 2: expected NAME: VALUE" in runtime.fails("profile", "check", profile)


def test_check_passes_a_good_profile_and_names_the_parent_with_a_mistake(runtime, tmp_path):
    child, parent = tmp_path / "child.json", tmp_path / "parent.json"
    child.write_text('{"extends": "parent.json", "allowSyscalls": []}')
    parent.write_text('{"extends": "service"}')
    for good in child, "service", "oci":
        result = runtime("profile", "check", good)
        assert result.stdout == result.stderr == ""
    parent.write_text('{\n"allowSyscalls": ["unshore"]}')
    assert f"{parent}: line 2: " in runtime.fails("profile", "check", child)
    parent.write_text('{\n"audit": "/a",\n"audit": "/b"}')
    assert "duplicate key, first on line 2" in runtime.fails("profile", "check", child)
    parent.write_text('{"audit": "/missing/log"}')
    assert "is missing on this host" in runtime("profile", "check", child).stderr


def run(*events, id="one", enforced=False, exit_code=0, **everywhere):
    """The lines of one container."""
    events = [{"event": "start", "version": 1, "enforced": enforced, "rules": RULES}, *events,
              {"event": "exit", "exit_code": exit_code}]
    return "".join(json.dumps({"id": id, **everywhere, **event}) + "\n" for event in events)


def used(capability):
    return {"event": "would_deny", "what": "capability", "capability": capability}


def wrote(folder):
    return {"event": "would_deny", "what": "write", "path": f"{folder}/file", "mount": "/",
            "folder": folder, "needs": "writablePaths"}


@pytest.fixture
def suggest(runtime):
    def suggest(log, *options, status=0):
        """Returns the profile without its `extends`, and standard error."""
        result = runtime("profile", "suggest", *options, "-", input=log, check=False)
        assert result.returncode == status, result.stderr
        runtime("profile", "check", "/dev/stdin", input=result.stdout)
        profile = json.loads(result.stdout)
        assert profile.pop("extends") == "untrusted"
        return profile, result.stderr

    return suggest


def test_a_log_of_many_containers(suggest):
    log = (run(used("CAP_KILL"), id="aa1", pod="web", namespace="shop")
           + run(used("CAP_CHOWN"), id="bb1", pod="web", namespace="test"))
    profile, said = suggest(log)
    assert profile == {"capabilities": ["CAP_CHOWN", "CAP_KILL"]} and "for 2 containers" in said
    assert suggest(log, "--id", "aa")[0] == {"capabilities": ["CAP_KILL"]}
    assert suggest(log, "--pod", "test/web")[0] == {"capabilities": ["CAP_CHOWN"]}


def test_injected_headers_stay_in_what_is_suggested(suggest):
    keys = {"injectHeaders": {"a.test": "/missing/headers"}, "egressCa": "/missing/ca.pem"}
    assert suggest(run().replace(json.dumps(RULES), json.dumps({**RULES, **keys})))[0] == keys


def test_damaged_lines_are_left_out_with_a_warning(suggest):
    whole, expected = run(used("CAP_KILL")), {"capabilities": ["CAP_KILL"]}
    assert suggest("\ufeff" + whole.replace("\n", "\r\n\r\n").rstrip()) == suggest(whole)
    for log, warning in [(whole + '{"id": "one", "ev', "line 4, the last, is cut short"),
                         ("\0" * 100 + "\n" + whole, "line 1: it is not JSON"),
                         ("x" * (3 << 20) + "\n" + whole, "line 1: it is longer than 1 MiB")]:
        profile, said = suggest(log)
        assert profile == expected and warning in said


def test_what_is_no_log_of_a_hardened_container_is_an_error(runtime, tmp_path):
    def fails(log, *options):
        return runtime.fails("profile", "suggest", *options, "-", input=log)

    assert "it is empty" in fails("")
    assert "is not an audit log: line 1" in fails('{"extends": "oci"}\n')
    assert "any such container" in fails(run(), "--id", "other")
    assert "not hardened" in fails(run().replace('"hardened": true', '"hardened": false'))
    assert "Is a directory" in runtime.fails("profile", "suggest", tmp_path)


def test_a_log_that_is_larger_than_its_memory(runtime, tmp_path):
    filler = {"event": "exec", "argv": ["x" * 30000]}
    log = tmp_path / "log"
    log.write_text(run(*[filler] * 100, used("CAP_KILL")) * 16)
    limit = 16 << 20
    result = runtime("profile", "suggest", log, preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_DATA, (limit, limit)))
    assert json.loads(result.stdout)["capabilities"] == ["CAP_KILL"]


def test_nothing_risky_goes_in_without_a_word(suggest):
    profile, said = suggest(run(
        wrote("/usr/bin"), wrote("/data/a"), wrote("/data"), wrote("/proc/sys"), wrote("/a/../b"),
        wrote("/\x1b[2J\n"), used("CAP_SYS_ADMIN"), used("CAP_NET_ADMIN"), used("nonsense"),
        {"event": "would_deny", "what": "syscall", "syscall": "unshare"}), status=2)
    assert profile == {"writablePaths": ["/data", "/usr/bin"], "capabilities": ["CAP_NET_ADMIN"],
                       "allowSyscalls": ["unshare"]}
    for warning in ("/usr/bin holds programs", "left out CAP_SYS_ADMIN", "CAP_NET_ADMIN is more",
                    "opens unshare", 'left out the folder "/\\x1b[2J\\x0a"'):
        assert warning in said
    profile, said = suggest(run(*(wrote(f"/srv/{number}") for number in range(40))))
    assert profile == {"readonlyRoot": False} and "the whole root is writable" in said


def test_refusals_count_only_if_the_run_failed_and_trying_a_call_does_not_get_it(suggest):
    refusals = [{"event": "capability_denied", "capability": "CAP_CHOWN"},
                {"event": "capability_denied", "capability": "CAP_SYS_NICE"},
                {**wrote("/data"), "event": "write_denied"},
                {"event": "syscall_denied", "syscall": "mount"}]
    assert suggest(run(*refusals, enforced=True))[0] == {}
    profile, said = suggest(run(*refusals, enforced=True, exit_code=1))
    assert profile == {"writablePaths": ["/data"], "capabilities": ["CAP_CHOWN"]}
    assert "mount, which it only tried" in said and "nothing after its first failure" in said

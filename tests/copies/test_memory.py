"""Memory from before a dump behaves as ever, in each kind of copy and in a session that wakes."""

import ast
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from copies.origins import DEEDS, ORIGINS, TUNABLES, ask, complaints, opened, options_for
from harness import Runtime, execute, probe, tool, wait_until
from harness.process import child_named

PREPARE = """
deeds.prepare("processes")
deeds.prepare("mappings")
deeds.prepare("allocators")
from deeds import programs
programs.first_halves()
"""
# In whichever order memory comes back, one of the two sets of mappings is behind the ballast.
GROW = """
deeds.add_ballast(64)
deeds.prepare("mappings", "more mappings")
"""
NAMES = [node.name for module in ("mappings", "allocators", "processes")
         for node in ast.parse((DEEDS / f"{module}.py").read_text()).body
         if any(isinstance(part, ast.Yield) for part in ast.walk(node))]


def first_call(session, who):
    return ask(session, f"deeds.act({who}); programs.second_halves(); deeds.check()")


def look(session):
    return ask(session, "deeds.check(), programs.outcomes(), deeds.BIRTH")


def copy_and_look(origin):
    """The second copy acts after the first and the original have, and then all are looked at."""
    first, second = origin.copies(2)
    sessions = list(filter(None, [first, origin.original, second]))
    at_once = [first_call(session, who) for who, session in enumerate(sessions, 1)]
    return at_once, list(map(look, sessions))


def wake_and_look(session):
    session("pause", "--hibernate")
    at_once = first_call(session, 1)
    assert not at_once["ballast"], at_once["ballast"]
    return [at_once], [look(session)]


@pytest.fixture(scope="module", params=[*ORIGINS, "woken"])
def seen(request, session_path, validator):
    (folder := session_path / f"memory-{request.param}").mkdir()
    runtime, origin = Runtime(folder), None
    runtime.env["PATH"] = f"{tool('criu').parent}:{os.environ['PATH']}"
    try:
        if request.param == "woken":
            at_once, later = wake_and_look(opened(runtime, validator, *options_for(PREPARE + GROW)))
        else:
            origin = ORIGINS[request.param](runtime, validator, *options_for(PREPARE))
            at_once, later = copy_and_look(origin)
    finally:
        if origin:
            origin.remove()
        runtime.close()
    runtime.assert_clean()
    findings, outcomes, births = zip(*later)
    assert len(set(births)) == 1
    return SimpleNamespace(findings=[*at_once, *findings], outcomes=outcomes)


@pytest.fixture(scope="module")
def cold_outcomes():
    code = ("from deeds import programs\n"
            "programs.first_halves(); programs.second_halves(); print(programs.outcomes())")
    return ast.literal_eval(execute(sys.executable, "-Bc", code, cwd=DEEDS.parent,
                                    env={"GLIBC_TUNABLES": TUNABLES}).stdout)


@pytest.mark.parametrize("name", NAMES)
def test_deed(seen, name):
    for findings in seen.findings:
        assert not findings[name], findings[name]


def test_random_programs_end_as_in_a_cold_process(seen, cold_outcomes):
    for outcomes in seen.outcomes:
        for seed, (found, cold) in enumerate(zip(outcomes, cold_outcomes, strict=True)):
            assert found == cold, f"seed {seed}"


def test_a_session_that_has_only_just_woken_hibernates_and_forks(runtime, validator, tidy):
    session = opened(runtime, validator, *options_for("deeds.prepare('mappings')" + GROW))
    session("pause", "--hibernate")
    ask(session, "deeds.act(1, 'mappings')")
    session("pause", "--hibernate")
    session("resume")
    for who, each in enumerate([session.fork(), session], 2):
        assert not complaints(ask(each, f"deeds.act({who}); deeds.check()"))


def test_a_fork_has_what_has_changed_since_the_last_one(runtime, validator, tidy):
    """A page is dropped with no write, and then one is written with no call to the session."""
    session = opened(runtime, validator, *options_for("""
import signal
area = deeds.memory.Area()
signal.signal(signal.SIGUSR1, lambda *_: (area.write(9, 10), open("written", "w").close()))"""))
    state = "area.check(); area.tags"
    first = session.fork()
    ask(session, "area.discard(5, 6)")
    second = session.fork()
    os.kill(int(child_named(session.pid, "python3").name), signal.SIGUSR1)
    wait_until(Path(f"/proc/{session.pid}/root/workspace/written").exists)
    third = session.fork()
    tags = [ask(each, state) for each in (first, second, third, session)]
    assert tags[0] != tags[1] != tags[2] == tags[3]


def test_members_of_a_pool_of_a_bundle(make_pool, runtime, bundle):
    def check(member, round):
        member("kill", "USR1")
        wait_until(lambda: member.output().count("\n") >= round, "its answer")
        assert member.output().splitlines()[-1] == f"right {round}"

    bundle.install(probe("memory_rules")).args("memory_rules", "/tmp/ready")
    pool = make_pool(2, "--bundle", bundle.save(), "--ready", "/tmp/ready")
    first, second = (runtime.detach("pool", "claim", pool.name) for _ in range(2))
    check(first, 1)
    pool("delete")
    check(second, 1)
    first("pause", "--hibernate")
    first("resume")
    check(first, 2)
    check(second, 2)

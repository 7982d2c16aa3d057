"""Each program and state of states/ goes through pause, resume and fork, alone and in mixes."""

import os
import random
from pathlib import Path

import pytest

from harness.runtime import unique
from hibernation.states import STATES

MIXES = int(os.environ.get("RUNCAGE_MIXES", 6))


def open_with_states(open_session, *options):
    session = open_session("--python", "--timeout", "55s", "--memory", "2G", "--cpus", "2",
                           *options)
    session.call("put", Path(__file__).with_name("states"))
    session.value("import states")
    return session


@pytest.fixture
def session(open_session):
    return open_with_states(open_session)


def enter(session, *names):
    for name in names:
        assert (verdict := session.eval(f"states.enter({name!r})"))["error"] is None, verdict


def assert_intact(session, count):
    verdict = session.eval("states.check()")
    assert (verdict["result"], verdict["state_lost"]) == (str(count), False), (
        verdict["error"] or {}).get("traceback", verdict["warnings"])


def assert_hibernates(session, count):
    assert session("pause").stderr == "" and session.paused == "hibernated"
    assert_intact(session, count)


def assert_forks(session, count):
    copy = session.fork()
    assert_intact(session, count)
    assert_intact(copy, count)
    return copy


def assert_only_freezes(session, count, state):
    warning = session("pause").stderr
    assert session.paused == "frozen" and state.freezes in warning.partition("hibernated")[2]
    assert_intact(session, count)
    if state.forks:
        assert_forks(session, count)
        return
    refusal = session.fails("fork", name := unique("fork"))
    assert state.freezes in refusal.partition(session.id)[2] and name not in session.runtime.ids()
    assert_intact(session, count)


@pytest.mark.parametrize("name", STATES)
def test_alone(session, name):
    enter(session, name)
    if STATES[name].freezes:
        assert_only_freezes(session, 1, STATES[name])
    else:
        assert_hibernates(session, 1)
        assert_hibernates(assert_forks(session, 1), 1)


def test_a_refusal_after_the_dump_leaves_every_other_state_as_it_was(session):
    """CRIU has by then done all that it does to a process that is about to end."""
    names = [name for name, state in STATES.items() if not state.heavy and not state.freezes]
    enter(session, *names, "deleted_file_with_a_long_name")
    assert_only_freezes(session, len(names) + 1, STATES["deleted_file_with_a_long_name"])


@pytest.mark.parametrize("user", [pytest.param("sandbox", marks=pytest.mark.full), "root"])
def test_many_at_once_on_a_disk(open_session, user):
    session = open_with_states(open_session, "--storage", "disk", "--user", user)
    names = [name for name, state in STATES.items() if not state.heavy and not state.freezes]
    names.remove("file_with_only_its_other_name")  # which only freezes there
    enter(session, *names, "too_deep_file")
    assert_hibernates(session, len(names) + 1)
    assert_hibernates(assert_forks(session, len(names) + 1), len(names) + 1)
    enter(session, "folder_that_is_being_listed")
    assert_only_freezes(session, len(names) + 2, STATES["folder_that_is_being_listed"])


@pytest.mark.parametrize("seed", range(MIXES))
def test_mixed(session, seed):
    """States pile up, each step is a pause or a fork, and at last one comes that has to freeze."""
    chance = random.Random(seed)
    light = [name for name, state in STATES.items() if not state.heavy]
    names = chance.sample([name for name in light if not STATES[name].freezes], 12)
    print(names)
    for count in range(3, 13, 3):
        enter(session, *names[count - 3:count])
        step = chance.choice(["pause", "freeze first", "go on in a fork", "fork and drop it"])
        if step == "freeze first":
            session("pause", "--freeze")
            session("pause", "--hibernate")
            assert_intact(session, count)
        elif step == "pause":
            assert_hibernates(session, count)
        else:
            pair = [session, assert_forks(session, count)]
            session, other = pair[::-1] if step == "go on in a fork" else pair
            other.call("close")
    last = chance.choice([name for name in light if STATES[name].freezes])
    enter(session, last)
    assert_only_freezes(session, 13, STATES[last])

"""A copy is a session like any other: as confined, as limited, and in need of nothing else."""

import os
import re
from pathlib import Path

import pytest

from copies.origins import ORIGINS, ask, complaints, opened, options_for
from harness import Runtime
from harness.process import child_named

PREPARE = """
deeds.prepare("mappings")
deeds.prepare("mappings", "later")
deeds.add_ballast(16)
"""
LIMIT = "--memory", "64M"
# The new memory alone would fit. This passes the limit only if the old counts once it is written.
OVERRUN = "deeds.ballast.write(); len(b'.' * (48 << 20))"
FIELDS = "Umask|Groups|Cap...|NoNewPrivs|Seccomp.*|Speculation.*|TracerPid|Cpus_allowed|SigIgn"
NAMESPACES = "cgroup", "ipc", "mnt", "net", "pid", "user", "uts"
# Only the process itself can tell these.
FROM_INSIDE = """
import ctypes, os
libc = deeds.memory.libc
keyctl = {"x86_64": 250, "aarch64": 219}[os.uname().machine]
{"keyring": libc.syscall(keyctl, 0, ctypes.c_long(-3), 0), "dumpable": libc.prctl(3),
 "securebits": libc.prctl(27), "unshare": (libc.unshare(0x10000000), ctypes.get_errno()),
 "ids": (os.getresuid(), os.getresgid()),
 "pids": sorted(filter(str.isdigit, os.listdir("/proc")))}"""


@pytest.fixture
def runtime(tmp_path, host):
    runtime = Runtime(tmp_path)
    yield runtime
    runtime.close()


def processes_of(session):
    init = session.pid
    return Path(f"/proc/{init}"), child_named(init, "python3")


def descriptors(process):
    return {link.name: os.readlink(link) for link in (process / "fd").iterdir()}


def confinement(process):
    """What is the same for this process in every session."""
    def text(name):
        return (process / name).read_text()

    return {
        "status": re.findall(rf"^(?:{FIELDS}):.*", text("status"), re.M),
        "depth": len(re.search("^NSpid:.*", text("status"), re.M)[0].split()),
        "limits": text("limits"), "oom_score_adj": text("oom_score_adj"),
        "maps": [line.split()[::2] for line in (text("uid_map") + text("gid_map")).splitlines()],
        "mounts": sorted(line.split()[4:6] for line in text("mountinfo").splitlines()),
        "descriptors": sorted(re.sub(r"\d+", "", link) for link in descriptors(process).values()),
    }


def belongings(process):
    """What is the same for all processes of a session, and for no process outside it."""
    cgroups = (process / "cgroup").read_text().splitlines()
    return {*(os.readlink(process / "ns" / kind) for kind in NAMESPACES), *cgroups,
            re.search("^Uid:.*", (process / "status").read_text(), re.M)[0]}


def channels(process):
    return {link for link in descriptors(process).values() if re.match("pipe:|socket:", link)}


@pytest.mark.parametrize("kind", ORIGINS)
def test_it_is_as_confined_as_a_fresh_session(kind, runtime, validator, tidy):
    using = runtime.under({"allowSyscalls": ["keyctl"]})
    options = *options_for(""), *LIMIT, "--pids", "50"
    origin, fresh = ORIGINS[kind](using, validator, *options), opened(using, validator, *options)
    sessions = list(filter(None, [fresh, origin.original, *origin.copies(2)]))
    inside = [ask(session, FROM_INSIDE) for session in sessions]
    keyrings = {each.pop("keyring") for each in inside}
    assert len(keyrings) == len(sessions) and min(keyrings) > 0
    assert inside == inside[:1] * len(sessions)

    expected = list(map(confinement, processes_of(fresh)))
    taken = belongings(Path("/proc/self"))
    for session in sessions:
        init, interpreter = processes_of(session)
        assert [confinement(init), confinement(interpreter)] == expected
        assert belongings(init) == belongings(interpreter)
        own = belongings(init) | channels(init) | channels(interpreter)
        assert not own & taken
        taken |= own
    origin.remove()


@pytest.mark.parametrize("kind", ["pool", "fork", pytest.param("snapshot", marks=pytest.mark.full)])
def test_it_needs_nothing_but_itself(kind, runtime, validator, host, tidy):
    """It has changed half of its mappings by its own first dump, and changes the rest at last."""
    origin = ORIGINS[kind](runtime, validator, *options_for(PREPARE), *LIMIT)
    copy, greedy = origin.copies(2)
    origin.remove()
    birth = ask(copy, "deeds.act(1, 'mappings'); deeds.BIRTH")
    verdict = greedy.eval(OVERRUN)
    assert (verdict["status"], verdict["state_lost"]) == ("oom", True)
    greedy.call("close")

    fork = copy.fork()
    copy("pause", "--hibernate")
    assert not complaints(ask(fork, "deeds.act(2); deeds.check()"))
    fork.call("close")
    host.reboot()
    assert not complaints(ask(copy, "deeds.act(3); deeds.check()"))
    assert ask(copy, "deeds.BIRTH") == birth


def test_without_the_limit_the_same_writes_succeed(runtime, validator, tidy):
    copy = opened(runtime, validator, *options_for(PREPARE)).fork()
    assert ask(copy, OVERRUN) == 48 << 20

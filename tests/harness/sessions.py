"""Sessions and pools, with every verdict checked against the schema and nothing left behind."""

import json
import os

import pytest

from .host import TOP, tool
from .process import wait_until
from .runtime import Container, unique


class Session(Container):
    def __init__(self, runtime, id, validator):
        super().__init__(runtime, id)
        self.validator = validator

    def call(self, verb, *args, **options):
        return self.runtime("session", verb, self.id, *args, **options)

    def fails(self, verb, *args):
        result = self.call(verb, *args, check=False)
        assert (result.returncode, result.stdout) == (125, ""), result
        return result.stderr

    def spawn(self, verb, *args):
        return self.runtime.spawn("session", verb, self.id, *args)

    def verdict(self, verb, *args, **options):
        result = self.call(verb, "--json", *args, check=False, **options)
        assert result.stdout, result.stderr
        verdict = json.loads(result.stdout)
        self.validator.validate(verdict)
        assert verdict.keys() <= self.validator.schema["properties"].keys()
        return {**verdict, "exit_status": result.returncode, "warnings": result.stderr}

    def eval(self, code, *args):
        return self.verdict("eval", *args, "--", code)

    def value(self, code):
        verdict = self.eval(code)
        assert (verdict["error"], verdict["state_lost"], verdict["exit_status"]) == (None, False, 0)
        return verdict["result"]

    def sh(self, script):
        return self.call("exec", "--timeout", "1m", "--", "sh", "-ec", script).stdout.rstrip("\n")

    def job(self, script, *options):
        name, = self.call("exec", "--detach", *options, "--", "sh", "-c", script).stdout.split()
        return name

    def named(self, id):
        return Session(self.runtime, id, self.validator)

    def fork(self):
        copy = self.named(unique("fork"))
        self.call("fork", copy.id)
        return copy

    @property
    def paused(self):
        return self.state().get("annotations", {}).get("org.runcage.paused")

    def rest(self):
        """Has it hibernate. The next call wakes it."""
        warnings = self("pause").stderr
        assert self.paused == "hibernated", warnings

    def programs(self):
        return self.sh("cat /proc/[0-9]*/comm 2>/dev/null || true").split()


class Pool:
    def __init__(self, runtime, validator):
        self.runtime, self.validator, self.name = runtime, validator, unique("pool")
        self.folder = runtime.root / ".pools" / self.name

    def __call__(self, verb, *args, **options):
        return self.runtime("pool", verb, self.name, *args, **options)

    def claim(self, *args, **options):
        session = Session(self.runtime, unique("claimed"), self.validator)
        self("claim", session.id, *args, **options)
        return session

    def status(self):
        return json.loads(self("status", "--json").stdout)

    def wait_until_full(self):
        wait_until(lambda: (status := self.status())["ready"] == status["size"], "a full pool")

    def members(self):
        """The pid of each ready member's init."""
        return [json.loads(path.read_text())["init"]["pid"]
                for path in self.folder.glob("ready/*/state.json")]


@pytest.fixture(autouse=True)
def criu(monkeypatch):
    """A CRIU that works on this kernel, first on PATH."""
    path = tool("criu")
    monkeypatch.setenv("PATH", f"{path.parent}:{os.environ['PATH']}")
    return path


@pytest.fixture(scope="session")
def validator():
    import jsonschema
    schema = json.loads((TOP / "docs/verdict.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.fixture
def tidy(runtime):
    """Takes the runtimes that were used. Afterwards, `close` and `delete` must leave nothing."""
    used = {runtime.root: runtime}
    yield lambda other: used.setdefault(other.root, other)
    for each in used.values():
        for name in each("pool", "list", "--quiet").stdout.split():
            each("pool", "delete", name)
        for id in each.ids():
            each("delete", "--force", id)
        assert not list(each.root.glob(".pools/*"))
    runtime.assert_clean()


@pytest.fixture(params=["namespaces", "gvisor"])
def tier(request, monkeypatch):
    """A test that uses this runs once for each, and its sessions are opened there."""
    if request.param == "gvisor":
        monkeypatch.setenv("PATH", f"{tool('runsc').parent}:{os.environ['PATH']}")
    return request.param


@pytest.fixture
def open_session(request, runtime, validator, tidy):
    tier = request.getfixturevalue("tier") if "tier" in request.fixturenames else "namespaces"

    def open_session(*options, using=runtime):
        tidy(using)
        session = Session(using, unique("session"), validator)
        session.call("open", "--isolation", tier, *options)
        return session
    return open_session


@pytest.fixture
def session(open_session):
    return open_session("--python")


@pytest.fixture
def make_pool(runtime, validator, tidy):
    def make_pool(size, *options, using=runtime, **how):
        tidy(using)
        pool = Pool(using, validator)
        pool("create", "--size", size, *options, **how)
        return pool
    return make_pool

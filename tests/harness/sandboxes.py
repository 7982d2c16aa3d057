"""A `sandbox` fixture that checks every verdict against the schema."""

import json

import pytest

# Prints how many of 40 threads it could start.
THREADS = """
import threading
count, done = 0, threading.Event()
try:
    while count < 40:
        threading.Thread(target=done.wait).start()
        count += 1
except RuntimeError:
    pass
done.set()
print(count)
"""


class Sandbox:
    """Each takes the options, then the command."""

    def __init__(self, runtime, validator):
        self.runtime = runtime
        self.validator = validator

    def __call__(self, *args, **options):
        return self.runtime("sandbox", *args, **{"check": False, **options})

    def verdict(self, *args, **options):
        """With runcage's exit status as "exit_status", and its warnings as "warnings"."""
        result = self("--json", *args, **options)
        assert result.stdout, result.stderr
        verdict = json.loads(result.stdout)
        self.validator.validate(verdict)
        assert verdict.keys() <= self.validator.schema["properties"].keys()
        return {**verdict, "exit_status": result.returncode, "warnings": result.stderr}

    def sh(self, script, *args, **options):
        """Asserts success, and returns the output without the last line end."""
        return self(*args, "--", "sh", "-ec", script, check=True, **options).stdout.rstrip("\n")

    def python(self, code, *args, **options):
        return self.verdict(*args, "--", "python3", "-c", code, **options)

    def refuses(self, *args):
        result = self(*args)
        assert (result.returncode, result.stdout) == (125, "")
        lines = [line for line in result.stderr.splitlines() if "warning:" not in line]
        assert len(lines) == 1, result.stderr
        return lines[0]

    def started(self, script, *args, **options):
        """Returns once the script, which goes on in the background, has printed a line."""
        child = self.runtime.spawn("sandbox", *args, "--", "sh", "-c", script, **options)
        assert child.stdout.readline(), child.stderr.read()
        return child


@pytest.fixture
def sandbox(runtime, validator):
    """As root. Every test ends by checking that nothing is left."""
    yield Sandbox(runtime, validator)
    runtime.assert_clean()


@pytest.fixture
def users_sandbox(runtime, user, validator):
    yield Sandbox(runtime.as_user(user), validator)
    runtime.assert_clean()


@pytest.fixture(params=["sandbox", "users_sandbox"], ids=["root", "user"])
def anyones_sandbox(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def folder(tmp_path):
    """One that every user can write to."""
    path = tmp_path / "folder"
    path.mkdir()
    path.chmod(0o777)
    return path

"""A claim, and the refill that it starts, are killed at each step. The pool goes on working."""

import json

import pytest

from faults.injection import Injector
from harness import wait_until
from harness.runtime import Container

ID = "victim"
USE = "ls; touch used; hostname"


@pytest.mark.parametrize("case, most", [("ready", 6), ("empty", 4), ("refill", 4)])
def test_at_each_step(make_pool, runtime, case, most):
    # The monitor of a lifetime would keep the injector waiting for the refill's end.
    options = [] if case == "refill" else ["--lifetime", "1h"]
    pool, handed_out = make_pool(1, *options), set()

    def use_up():
        """The host name is the member's own, and the workspace shows whether it was used."""
        name, = runtime("session", "exec", ID, "--", "sh", "-c", USE).stdout.split()
        assert name not in handed_out
        handed_out.add(name)
        record = json.loads((runtime.root / ID / "state.json").read_text())
        assert ("endsAt" in record) == bool(options), "its lifetime is not kept"
        Container(runtime, ID).delete()

    def claim_and_refill():
        """Returns whether the refill has cleared away all that was half made."""
        pool("claim", ID)
        use_up()
        pool.wait_until_full()
        wait_until(lambda: "runcage-refill" not in runtime.snapshot.added_processes())
        return not list(pool.folder.glob("warming/*"))

    def set_up():
        wait_until(claim_and_refill, "an empty warming shelf")
        assert len(pool.members()) == 1
        for member in pool.folder.glob("ready/*") if case == "empty" else []:
            runtime("--root", member.parent, "delete", "--force", member.name)

    def attempt(step):
        injector.run(step, "kill")
        if runtime.ids():
            use_up()
        set_up()

    injector = Injector(runtime, "pool", "claim", pool.name, ID,
                        until="all" if case == "refill" else "first")
    set_up()
    steps = [step for step in injector.changing_steps()
             if (step.process == "1") != (case == "refill")]
    use_up()
    set_up()
    injector.each(steps, most, attempt)

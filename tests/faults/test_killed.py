"""runcage is killed at each step of a command. `delete --force` then leaves nothing."""

import signal

import pytest

from faults.injection import READING, injecting, steps_of, traced

ID = "victim"


def kill_at_each_step(runtime, argv, set_up, check=lambda: None):
    set_up()
    steps = steps_of(argv, runtime.folder / "trace", leave_out=READING)
    runtime("delete", "--force", ID)
    kills = 0
    for step in steps:
        set_up()
        kills += traced(argv, *injecting("signal=KILL", step)).returncode == -signal.SIGKILL
        check()
        runtime("list")
        runtime("delete", "--force", ID)
        try:
            runtime.assert_clean()
        except AssertionError as error:
            raise AssertionError(f"killed at {step}: {error}") from None
    # A step of a loop that waits for the kernel may not come again.
    assert kills > len(steps) / 3 > 5


@pytest.mark.parametrize("command", ["create", "run"])
@pytest.mark.parametrize("user_namespace", [False, True])
def test_while_it_starts(runtime, bundle, command, user_namespace):
    if user_namespace:
        bundle.user_namespace()
    # The background process shows whether a program that had started is ended too.
    bundle.sh("sleep 1000 & true")
    kill_at_each_step(runtime, runtime.argv(command, "--bundle", bundle.save(), ID), lambda: None)
    runtime.run(bundle, id=ID)


@pytest.mark.parametrize("command", [("exec", "--detach", ID, "sleep", "1000"),
                                     ("delete", "--force", ID)], ids=lambda words: words[0])
def test_while_it_acts_on_a_container(runtime, bundle, command):
    bundle.args("sleep", "1000")
    kill_at_each_step(runtime, runtime.argv(*command),
                      lambda: runtime.detach("run", "-d", "--bundle", bundle.save(), id=ID))

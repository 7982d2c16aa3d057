"""runcage is killed at each step of a command. `delete --force` then leaves nothing."""

import pytest

from faults.injection import Injector

ID = "victim"


def kill_at_each_step(runtime, args, set_up=lambda: None):
    def attempt(step):
        set_up()
        injector.run(step, "kill")
        runtime("list")
        runtime("delete", "--force", ID)
        runtime.assert_clean()

    injector = Injector(runtime, *args)
    # The first run fills the caches, and so has steps that no later one has.
    for _ in range(2):
        set_up()
        steps = injector.changing_steps()
        runtime("delete", "--force", ID)
    injector.each(steps, 60, attempt)


@pytest.mark.parametrize("command", ["create", "run"])
@pytest.mark.parametrize("kind", ["plain", "user_namespace", "monitored",
                                  pytest.param("mapped", marks=pytest.mark.full)])
def test_while_it_starts(runtime, bundle, command, kind):
    if kind == "user_namespace":
        bundle.user_namespace()
    if kind == "mapped":
        runtime = runtime.under({"userNamespace": True})
    if kind == "monitored":
        runtime = runtime.under({"limits": {"timeout": "1h"}})
    # The background process shows whether a program that had started is ended too.
    bundle.sh("sleep 1000 & true")
    kill_at_each_step(runtime, (command, "--bundle", bundle.save(), ID))
    runtime.run(bundle, id=ID)


@pytest.mark.parametrize("command", [("exec", "--detach", ID, "sleep", "1000"),
                                     ("delete", "--force", ID)], ids=lambda words: words[0])
def test_while_it_acts_on_a_container(runtime, bundle, command):
    bundle.args("sleep", "1000")
    kill_at_each_step(runtime, command,
                      lambda: runtime.detach("run", "-d", "--bundle", bundle.save(), id=ID))

"""--account: a user with a home, beside those of the root."""

import pytest

SCRIPT = "touch file; echo $(whoami) $(id -u) $(id -gn) $PWD $HOME"


@pytest.mark.parametrize("storage", ["memory", "disk"])
def test_it_runs_the_command_in_its_home(runtime, storage):
    def run(*options):
        return runtime("sandbox", "--storage", storage, *options, "--", "sh", "-ec", SCRIPT).stdout

    assert run("--account", "ada") == "ada 1000 ada /home/ada /home/ada\n"
    assert run("--account", "ada", "--user", "root").startswith("root 0 root /home/ada ")
    assert run() == "sandbox 65532 sandbox /workspace /home/sandbox\n"


@pytest.mark.parametrize("name", ["", "Ada", "a:b", "../a", "root"])
def test_a_bad_name_is_refused(runtime, name):
    assert "--account" in runtime.fails("sandbox", "--account", name, "--", "true")
    runtime.assert_clean()

"""`doctor` tries runsc, and does not just look for it."""

import json


def finding(runtime):
    return json.loads(runtime("--criu", "/missing", "doctor", "--json").stdout)["gVisor"]


def test_a_runsc_that_works(runtime):
    found = finding(runtime)
    assert found["ok"] and "runsc ran a program" in found["detail"], found
    runtime.assert_clean()


def test_a_runsc_that_does_not(runtime, tmp_path):
    (tmp_path / "runsc").symlink_to("/bin/false")
    runtime.env["PATH"] = str(tmp_path)
    found = finding(runtime)
    assert not found["ok"] and str(tmp_path) in found["detail"] and "PATH" in found["advice"]
    runtime.assert_clean()


def test_a_runsc_that_panics_once_the_program_runs(runtime, wrap_runsc):
    wrap_runsc("sed -i -e 's|done; wait|&; sleep 600|' "
               "-e 's|kill -s USR1 1|&; kill -s USR2 $(cat /run/pid)|' /run/config.json",
               "--panic-signal=12")
    found = finding(runtime)
    assert not found["ok"] and "gVisor crashed: panic: " in found["detail"], found
    runtime.assert_clean()

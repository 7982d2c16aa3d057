"""`doctor` finds out by trying."""

import json


def findings(runtime):
    return json.loads(runtime("doctor", "--json").stdout)


def test_a_host_that_can_do_it_all(runtime, criu):
    found = findings(runtime)
    assert all(finding["ok"] for name, finding in found.items() if name != "labels"), found
    assert f"{criu} 4." in found["CRIU"]["detail"] and "restored" in found["CRIU"]["detail"]
    assert all(name in runtime("doctor").stdout for name in found)
    runtime.assert_clean()


def test_a_missing_criu_comes_with_advice(runtime):
    finding = findings(runtime.with_options("--criu", "/missing/criu"))["CRIU"]
    assert not finding["ok"] and "install CRIU" in finding["advice"]


def test_a_criu_that_answers_but_cannot_dump_is_found_out(runtime, tmp_path, criu):
    (tmp_path / "tar").symlink_to("/bin/false")
    runtime.env["PATH"] = f"{tmp_path}:{criu.parent}"
    finding = findings(runtime)["CRIU"]
    assert not finding["ok"] and "CRIU failed" in finding["detail"]
    runtime.assert_clean()


def test_an_ordinary_user_learns_what_they_lack(runtime, user):
    found = findings(runtime.as_user(user))
    assert found["containers"]["ok"] and "root" in found["CRIU"]["detail"]
    assert not found["cgroups"]["ok"] and "memory" in found["cgroups"]["detail"]

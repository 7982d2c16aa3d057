"""`doctor` finds out by trying."""

import json

from harness import execute

WITHOUT_SWAP_ACCOUNTING = r"""
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

int sysinfo(struct sysinfo *host)
{
    *host = (struct sysinfo){.totalswap = 1};
    return 0;
}

int openat(int dir, const char *path, int flags, int mode)
{
    if (!strstr(path, "memory.memsw.") && !strstr(path, "memory.swap."))
        return syscall(SYS_openat, dir, path, flags, mode);
    errno = ENOENT;
    return -1;
}

int openat64(int, const char *, int, int) __attribute__((alias("openat")));
"""


def findings(runtime):
    return json.loads(runtime("doctor", "--json").stdout)


def test_a_host_that_can_do_it_all(runtime, criu):
    found = findings(runtime)
    assert all(finding["ok"] for name, finding in found.items()
               if name not in ("labels", "gVisor", "microVM")), found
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


def test_swap_that_is_not_counted_has_its_own_advice(runtime, tmp_path):
    host = tmp_path / "host.so"
    execute("gcc", "-shared", "-fPIC", "-o", host, "-xc", "-", input=WITHOUT_SWAP_ACCOUNTING)
    runtime.env["LD_PRELOAD"] = str(host)
    finding = findings(runtime.with_options("--criu", "/missing/criu"))["cgroups"]
    assert finding["detail"].endswith("no limit holds on swap")
    assert "counts swap" in finding["advice"] and "root" not in finding["advice"]

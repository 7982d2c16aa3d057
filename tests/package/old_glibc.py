"""Building with RHEL 9's glibc and kernel headers. The other libraries are the host's."""

import re

from harness import execute, program, tool


def old_glibc(compiler, flags=""):
    """The variables for configure."""
    sysroot = tool("glibc").parents[1] / "x86_64-conda-linux-gnu/sysroot"
    # The host's unwinder, which a static link takes in and C never calls, wants a later symbol.
    return {"CC": f"{compiler} --sysroot={sysroot} -B{sysroot}/usr/lib64 {flags}",
            "CPPFLAGS": "-idirafter /usr/include -idirafter /usr/include/x86_64-linux-gnu",
            "LDFLAGS": f"-L{sysroot}/usr/lib64 -L/usr/lib/x86_64-linux-gnu "
                       "-Wl,--allow-shlib-undefined -Wl,--defsym=_dl_find_object=0"}


def assert_needs_glibc_2_34(build):
    for name in ("runcage", "containerd-shim-runcage-v2", "runcage-egress", "runcage-server",
                 "runcage-front"):
        needs = execute(program("readelf"), "--version-info", build / name).stdout
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) == 34

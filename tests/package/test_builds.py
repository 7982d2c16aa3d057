"""The tarball is whole, and builds for arm64 and with the oldest glibc."""

import re

from harness import execute, program, tool


def test_distcheck(source, build):
    build(source, "./configure; make distcheck")


def test_it_cross_compiles_for_arm64(source, build):
    sysroot = tool("sysroot").parents[1]
    build(source, "./configure --host=aarch64-linux-gnu; make",
          CC=f"{program('aarch64-linux-gnu-gcc')} --sysroot={sysroot}",
          PKG_CONFIG_SYSROOT_DIR=sysroot,
          PKG_CONFIG_LIBDIR=sysroot / "usr/lib/aarch64-linux-gnu/pkgconfig")
    for name in ("runcage", "containerd-shim-runcage-v2", "runcage-init", "runcage-egress",
                 "runcage-tar", "runcage-pull"):
        assert "AArch64" in execute(program("readelf"), "--file-header", source / name).stdout


def test_it_builds_and_runs_with_glibc_2_34(source, build, runtime, bundle):
    """With RHEL 9's glibc and kernel headers. The other libraries are the host's."""
    sysroot = tool("glibc").parents[1] / "x86_64-conda-linux-gnu/sysroot"
    # The host's unwinder, which a static link takes in and C never calls, wants a later symbol.
    build(source, "./configure; make -j2",
          CC=f"gcc --sysroot={sysroot} -B{sysroot}/usr/lib64 -L{sysroot}/usr/lib64",
          CPPFLAGS="-idirafter /usr/include",
          LDFLAGS="-L/usr/lib/x86_64-linux-gnu -Wl,--allow-shlib-undefined "
                  "-Wl,--defsym=_dl_find_object=0")
    for name in "runcage", "containerd-shim-runcage-v2", "runcage-egress":
        needs = execute(program("readelf"), "--version-info", source / name).stdout
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) == 34
    script = "touch /file 2>/dev/null || echo refused; touch /tmp/file && echo written"
    assert runtime.using(source / "runcage").sh(bundle.writable(), script) == "refused\nwritten"
    assert runtime.using(source / "runcage")("sandbox", "echo", "42").stdout == "42\n"

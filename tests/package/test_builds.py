"""The tarball is whole, and builds for arm64 and with the oldest glibc."""

from harness import execute, program, tool
from package.old_glibc import assert_needs_glibc_2_34, old_glibc


def test_distcheck(source, build):
    build(source, "./configure; make distcheck")


def test_it_cross_compiles_for_arm64(source, build):
    sysroot = tool("sysroot").parents[1]
    build(source, "./configure --host=aarch64-linux-gnu; make -j2",
          CC=f"{program('aarch64-linux-gnu-gcc')} --sysroot={sysroot}",
          PKG_CONFIG_SYSROOT_DIR=sysroot,
          PKG_CONFIG_LIBDIR=sysroot / "usr/lib/aarch64-linux-gnu/pkgconfig")
    for name in ("runcage", "containerd-shim-runcage-v2", "runcage-init", "runcage-egress",
                 "runcage-egress-tls", "runcage-tar", "runcage-pull", "runcage-server",
                 "runcage-front", "runcage-vmm", "runcage-agent"):
        assert "AArch64" in execute(program("readelf"), "--file-header", source / name).stdout


def test_it_builds_and_runs_with_glibc_2_34(source, build, runtime, bundle):
    build(source, "./configure; make -j2", **old_glibc("gcc"))
    assert_needs_glibc_2_34(source)
    script = "touch /file 2>/dev/null || echo refused; touch /tmp/file && echo written"
    assert runtime.using(source / "runcage").sh(bundle.writable(), script) == "refused\nwritten"
    assert runtime.using(source / "runcage")("sandbox", "echo", "42").stdout == "42\n"

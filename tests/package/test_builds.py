"""The tarball is whole, and builds for arm64. scripts/build-on-debian-13 covers that system."""

from harness import execute, program, tool


def test_distcheck(source, build):
    build(source, "./configure; make distcheck")


def test_it_cross_compiles_for_arm64(source, build):
    sysroot = tool("sysroot").parents[1]
    build(source, "./configure --host=aarch64-linux-gnu; make",
          CC=f"{program('aarch64-linux-gnu-gcc')} --sysroot={sysroot}",
          PKG_CONFIG_SYSROOT_DIR=sysroot,
          PKG_CONFIG_LIBDIR=sysroot / "usr/lib/aarch64-linux-gnu/pkgconfig")
    for name in "runcage", "containerd-shim-runcage-v2", "runcage-init", "runcage-egress":
        assert "AArch64" in execute(program("readelf"), "--file-header", source / name).stdout

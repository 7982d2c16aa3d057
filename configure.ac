AC_PREREQ([2.71])
AC_INIT([runcage], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([base/error.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG

AS_CASE([$host_alias], [''|x86_64*|aarch64*], [], [AC_MSG_ERROR([runcage needs x86-64 or arm64])])

AC_CHECK_FUNC([close_range], [], [AC_MSG_ERROR([runcage needs glibc 2.34 or newer])])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#include <features.h>
#if !__GLIBC_PREREQ(2, 36)
#error
#endif
]])], [], [OLD_GLIBC_CPPFLAGS='-isystem $(top_srcdir)/base/old_glibc'])
AC_SUBST([OLD_GLIBC_CPPFLAGS])
PKG_CHECK_MODULES([YAJL], [yajl >= 2.1])
dnl These are loaded when first used, so only their headers are needed here.
PKG_CHECK_MODULES([LOADED], [libseccomp >= 2.5 libselinux libsystemd])
dnl Only runcage-egress links this one.
PKG_CHECK_MODULES([CARES], [libcares >= 1.16])
dnl Only runcage-egress-tls links this one.
PKG_CHECK_MODULES([OPENSSL], [openssl >= 3.0])
dnl Only runcage-pull links these.
PKG_CHECK_MODULES([ARCHIVE], [libarchive >= 3.4 nettle])
dnl Only runcage-server links the first, and only runcage-front the second.
PKG_CHECK_MODULES([NETTLE], [nettle >= 3.7])
PKG_CHECK_MODULES([FRONT], [libmicrohttpd >= 0.9.75 gnutls zlib])
PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c])
dnl These two are linked in where they can be, so that a start has no library to load but libc.
saved_LIBS=$LIBS saved_LDFLAGS=$LDFLAGS
LIBS="-Wl,-Bstatic $PROTOBUF_C_LIBS -Wl,-Bdynamic" LDFLAGS="$LDFLAGS -pie"
AC_LINK_IFELSE([AC_LANG_CALL([], [protobuf_c_message_unpack])], [PROTOBUF_C_LIBS=$LIBS])
LIBS="${YAJL_LIBS%-lyajl*}-lyajl_s"
AC_LINK_IFELSE([AC_LANG_CALL([], [yajl_parse])], [YAJL_LIBS=$LIBS static_yajl=yes],
	[AC_MSG_WARN([libyajl_s.a is missing, so the microVM tier will lack its agent])])
AM_CONDITIONAL([HAVE_STATIC_YAJL], [test -n "$static_yajl"])
LIBS=$saved_LIBS LDFLAGS=$saved_LDFLAGS
dnl protoc-c is deprecated from protobuf-c 1.5 on, in favour of protoc with a plugin.
AC_CHECK_PROG([PROTOC_GEN_C], [protoc-gen-c], [yes])
AC_CHECK_PROGS([PROTOC_C], [protoc protoc-c])
AS_IF([test -z "$PROTOC_GEN_C" || test -z "$PROTOC_C"],
	[AC_MSG_ERROR([protoc or protoc-gen-c is missing; Debian has them in protobuf-compiler and protobuf-c-compiler])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])
AC_CHECK_PROGS([MD2MAN], [go-md2man])
AM_CONDITIONAL([HAVE_MD2MAN], [test -n "$MD2MAN"])
AS_IF([test -z "$MD2MAN"], [AC_MSG_WARN([go-md2man is missing, so no man page will be built])])

dnl RUNCAGE_TRY_FLAG(VARIABLE, FLAG): adds FLAG to VARIABLE if the compiler takes it.
AC_DEFUN([RUNCAGE_TRY_FLAG], [
	AC_MSG_CHECKING([whether $CC takes $2])
	saved_CFLAGS=$CFLAGS
	CFLAGS="$CFLAGS -Werror $2"
	AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [$1="$$1 $2"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
	CFLAGS=$saved_CFLAGS
])

HARDENING_CFLAGS="-fPIE -fstack-protector-strong"
RUNCAGE_TRY_FLAG([HARDENING_CFLAGS], [-fstack-clash-protection])
RUNCAGE_TRY_FLAG([HARDENING_CFLAGS], [-fcf-protection=full])
RUNCAGE_TRY_FLAG([HARDENING_CFLAGS], [-mbranch-protection=standard])
dnl Fortify needs the optimiser, and a distribution may have chosen a level already.
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#if !defined __OPTIMIZE__ || defined _FORTIFY_SOURCE
#error
#endif
]])], [HARDENING_CFLAGS="$HARDENING_CFLAGS -D_FORTIFY_SOURCE=2"])
AC_SUBST([HARDENING_CFLAGS])

dnl Every start relocates the program and copies it. Packed, the relocations take 1 KiB and not 72.
saved_LDFLAGS=$LDFLAGS
LDFLAGS="$LDFLAGS -Wl,--fatal-warnings,-z,pack-relative-relocs"
AS_IF([test -z "$OLD_GLIBC_CPPFLAGS"],
	[AC_LINK_IFELSE([AC_LANG_PROGRAM()], [PACKING_LDFLAGS=-Wl,-z,pack-relative-relocs])])
LDFLAGS=$saved_LDFLAGS
AC_SUBST([PACKING_LDFLAGS])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wmissing-prototypes -Wstrict-prototypes"
WARNING_CFLAGS="$WARNING_CFLAGS -Wno-missing-field-initializers -Wno-format-nonliteral"
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make the compiler's warnings errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

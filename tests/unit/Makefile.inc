# All unit tests are one program, under ASan and UBSan. Each file registers itself (see unit.h).
unit_sources = \
	%D%/bpf.c \
	%D%/bpf.h \
	%D%/main.c \
	%D%/test_session_reply.c \
	%D%/test_checkpoint.c \
	%D%/test_paging.c \
	%D%/test_base.c \
	%D%/test_capture.c \
	%D%/test_cgroup_host.c \
	%D%/test_cgroup_settings.c \
	%D%/test_config.c \
	%D%/test_egress_confine.c \
	%D%/test_egress_parsers.c \
	%D%/test_egress_rules.c \
	%D%/test_examine.c \
	%D%/test_json.c \
	%D%/test_launch.c \
	%D%/test_loop.c \
	%D%/test_netlink.c \
	%D%/test_plan.c \
	%D%/test_profile.c \
	%D%/test_seccomp_allowlist.c \
	%D%/test_seccomp_config.c \
	%D%/test_seccomp_layout.c \
	%D%/test_shim.c \
	%D%/test_stored.c \
	%D%/test_tighten.c \
	%D%/test_tighten_fields.c \
	%D%/test_traffic.c \
	%D%/unit.h

if HAVE_CMOCKA
SANITIZER_FLAGS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

check_LIBRARIES = libruncage-sanitized.a
libruncage_sanitized_a_SOURCES = $(library_sources)
nodist_libruncage_sanitized_a_SOURCES = $(library_generated)
libruncage_sanitized_a_CFLAGS = $(LANGUAGE_CFLAGS) $(SANITIZER_FLAGS)

check_PROGRAMS += unit-tests
unit_tests_SOURCES = $(unit_sources)
unit_tests_CFLAGS = $(LANGUAGE_CFLAGS) $(SANITIZER_FLAGS) $(CMOCKA_CFLAGS)
unit_tests_LDADD = libruncage-sanitized.a $(library_libs) $(CMOCKA_LIBS) $(LOADED_LIBS)

check-local: unit-tests
	srcdir=$(srcdir) ./unit-tests
endif

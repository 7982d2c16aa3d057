# A caller of the library with threads, for test_threads.py.
noinst_PROGRAMS += threads-test
threads_test_SOURCES = %D%/threads.c
threads_test_LDADD = libruncage.a $(library_libs)
# The same for sandboxes and sessions, for session/test_exec.py.
noinst_PROGRAMS += calls-test
calls_test_SOURCES = tests/session/calls.c
calls_test_LDADD = libruncage.a $(library_libs)

# A caller of the library with threads, for test_threads.py.
noinst_PROGRAMS += threads-test
threads_test_SOURCES = %D%/threads.c
threads_test_LDADD = libruncage.a $(library_libs)

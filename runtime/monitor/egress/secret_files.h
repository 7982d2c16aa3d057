/* The monitor's copies of the files for injected headers, so that each relay gets the same. */
#pragma once

#include "runtime/monitor/egress/egress.h"
#include "runtime/state/container.h"
#include "spec/injected_headers.h"

/* From EGRESS_FD_IDENTITY on.  */
struct secret_files {
	int fds[EGRESS_FD_FIRST_HEADERS - EGRESS_FD_IDENTITY + MAX_INJECTED_HOSTS];
	int count;
};

/* Ahead of each relay. Only the first time does it read the operator's files. */
int secret_files_open(struct secret_files *files, const struct container *container,
		      struct error *err);

/* So that the next relay gets what the files hold then. */
void secret_files_close(struct secret_files *files);

/* A copy of a regular file, which passes through no process's memory. Returns its descriptor. */
int secret_file_copy(const char *path, size_t limit, struct error *err);

/* A logger is a program that reads a process's output. Both calls need a worker. */
#pragma once

#include "shim/uri.h"

/* Returns its pidfd once it is ready. `sinks` gets the pipes for the output and the errors. */
int logger_start(struct arena *arena, const struct uri *uri, const char *namespace, const char *id,
		 int sinks[2], struct error *err);

/* Lets it finish what it has been sent, then asks it to end, then ends it. Takes -1. */
void logger_end(int pidfd);

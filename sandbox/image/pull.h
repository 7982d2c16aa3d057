/*
 * A pull is made by a program of its own, which keeps libarchive out of runcage:
 *
 *	runcage-pull SOURCE NAME STALL_MILLISECONDS always|missing
 *
 * It sends a `struct error` for each report on a socket. With a positive code that is a line of
 * progress, and otherwise the outcome. It cleans up and ends when the socket is shut down.
 */
#pragma once

#include "base/error.h"

#define PULLER "runcage-pull"
#define PULLER_SOCKET 3
#define REPORT_PROGRESS 1

/* See mount.h. */
#pragma once

#include_next <sys/wait.h>

#define P_PIDFD ((idtype_t)3)

/* See sys/mount.h. */
#pragma once

#include_next <sched.h>

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x00000080
#endif

/* The one cleanup idiom: attributes that release a variable when it goes out of scope. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Closes `*fd` if it is open, marks it closed, and leaves errno alone. */
static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Moves a descriptor out of an auto_close variable. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

#define auto_close __attribute__((cleanup(close_fd), unused))
#define auto_free __attribute__((cleanup(free_pointer)))
#define auto_closedir __attribute__((cleanup(close_directory)))

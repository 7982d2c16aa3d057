/* Lookups that stay on one file system beneath a folder and follow no link. */
#pragma once

#include "base/path.h"

static inline int open_beneath(int folder, const char *path, int flags)
{
	return open_resolving(folder, path, flags,
			      RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

/* The places that containerd names for a stream: a path, fifo://, file:// or a logger. Pure. */
#pragma once

#include "base/arena.h"

enum uri_scheme {
	URI_NONE,
	URI_FIFO,
	URI_FILE,
	URI_BINARY,
};

struct uri {
	enum uri_scheme scheme;
	const char *path;
	/* The query as a logger's arguments: each key, then its value. */
	string_list arguments;
	/* For binary-v2://, whose logger is ready only once it has written a byte. */
	bool confirms;
};

int uri_parse(struct arena *arena, const char *text, struct uri *uri, struct error *err);

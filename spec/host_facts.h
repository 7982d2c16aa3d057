/* What the tightening has to know of the host and the image, gathered first so that it is pure. */
#pragma once

#include "spec/config.h"

struct host_facts {
	/* Whether the caller lacks the host's root. */
	bool rootless;
};

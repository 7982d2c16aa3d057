#pragma once

#include "runtime/lifecycle/lifecycle.h"

/* Fills the writable folders of a container that has yet to start from a hibernation's image. */
int salvage_files(const struct container *fresh, const struct plan *plan, const char *image,
		  struct error *err);

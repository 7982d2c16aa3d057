/* A guard that deletes a container if its maker is killed before it can. */
#pragma once

#include "base/error.h"

struct janitor {
	int pidfd;
};

int janitor_start(const char *root, const char *id, struct janitor *janitor, struct error *err);

/* Ends it, unless `pidfd` is negative. */
void janitor_dismiss(struct janitor *janitor);
#define auto_janitor __attribute__((cleanup(janitor_dismiss)))

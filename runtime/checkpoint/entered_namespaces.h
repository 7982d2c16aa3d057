/* The network, IPC and UTS namespaces that stay outside the dump of a user namespace. */
#pragma once

#include "runtime/checkpoint/subject.h"

/* Sets the manifest's `entered_namespaces` and `joins_users`. */
int entered_namespaces_choose(struct subject *subject, struct error *err);

/* Whether a restore will have to be handed a file system of this type: see linux/foreign.h. */
bool entered_namespaces_show(const struct subject *subject, const char *type);

/* In the process that is to become CRIU for a restore. `namespaces` is by type. */
int entered_namespaces_enter(const struct manifest *manifest, const int *namespaces,
			     struct error *err);

/* An image's reference or name, as text. */
#pragma once

#include "base/arena.h"

#define REGISTRY_TRANSPORT "docker://"

int reference_check(const char *text, struct error *err);

/* Refuses a path that lacks its transport, and would be taken for a registry's name. */
int reference_check_source(const char *text, struct error *err);

/* As it is listed: with an absolute path, if it has a path. */
const char *reference_absolute(struct arena *arena, const char *text);

/* As skopeo takes it: with a transport. */
const char *reference_source(struct arena *arena, const char *text);

/* The same for all spellings of one name, such as debian and docker://docker.io/debian:latest. */
const char *reference_key(struct arena *arena, const char *text);

/* Whether `source` names a port of this host's loopback. */
bool reference_is_on_loopback(struct arena *arena, const char *source);

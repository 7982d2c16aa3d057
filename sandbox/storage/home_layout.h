/*
 * In the store:
 *
 *   homes/BOOT-RANDOM/       a home; BOOT stands for the boot that it was made in
 *   makers/BOOT/BOOT-RANDOM  until it is settled, a link whose text says which process made it
 *   sessions/ROOT/ID         its name, a link to it; ROOT stands for the state root's path
 */
#pragma once

#include "sandbox/storage/home.h"

#define HOMES "homes"
#define MAKERS "makers"
#define NAMES "sessions"

/* How ROOT is made from a path. */
const char *home_hash(struct arena *arena, const char *text);
/* BOOT. NULL if that cannot be told, and then nothing is taken for an earlier boot's. */
const char *home_boot(struct arena *arena);
/* The first word of a maker's link. */
uint64_t own_pid_namespace(void);

/* Fills in what follows from the path of `home`. */
void home_examine(struct arena *arena, struct named_home *home);

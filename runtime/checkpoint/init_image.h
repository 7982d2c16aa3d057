/* The one change that runcage makes to what CRIU wrote. */
#pragma once

#include "base/arena.h"

/*
 * Takes away the init's parent-death signal. It tied the init to the command that started it, and
 * would kill a restored one as soon as a detached `restore` returns.
 */
int init_image_untie(struct arena *arena, int image_dir, struct error *err);

/*
 * How much an ext4 in a sparse file lets its users write. The file takes its room on the host only
 * after a write has succeeded, so a host with none left would lose that write. To prevent it,
 * blocks are taken away inside by files that are allocated and never written, and so cost nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What is always left of the host's disk. */
#define HOSTS_RESERVE (64 << 20)

/* For a new one, which is somewhat too large: takes all the room beyond `size`. */
int room_set_size(int top, uint64_t size);

/* Offers no more than the host has for `file`, and all of it again later. True if that is less. */
bool room_follow_host(int top, int file);

/* Reads the records that a BPF program puts in a ring buffer. Failures are negative errnos. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct bpf_ring {
	/* The map. Readable while it holds a record; -1 when closed. */
	int fd;
	size_t size;
	unsigned long *consumed;
	const unsigned long *produced;
};

/* `size` is a power of two, and at least a page. */
int bpf_ring_open(size_t size, struct bpf_ring *ring);
void bpf_ring_close(struct bpf_ring *ring);

/* Takes the next record, cut to `size`, and returns how much it has copied; 0 if there is none. */
size_t bpf_ring_take(struct bpf_ring *ring, void *record, size_t size);

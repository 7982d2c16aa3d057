#include "runtime/linux/bpf_ring.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/bpf_call.h"

/* The kernel maps the data twice in a row, so that no record wraps around. */
static size_t produced_length(const struct bpf_ring *ring)
{
	return getpagesize() + 2 * ring->size;
}

int bpf_ring_open(size_t size, struct bpf_ring *ring)
{
	int fd = bpf_make_map(BPF_MAP_TYPE_RINGBUF, 0, 0, size);

	*ring = (struct bpf_ring){.fd = fd < 0 ? -1 : fd, .size = size};
	if (fd < 0)
		return fd;
	void *mapped = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapped != MAP_FAILED) {
		ring->consumed = mapped;
		mapped =
			mmap(NULL, produced_length(ring), PROT_READ, MAP_SHARED, fd, getpagesize());
	}
	if (mapped == MAP_FAILED) {
		int result = or_errno(-1);
		bpf_ring_close(ring);
		return result;
	}
	ring->produced = mapped;
	return 0;
}

void bpf_ring_close(struct bpf_ring *ring)
{
	if (ring->consumed)
		munmap(ring->consumed, getpagesize());
	if (ring->produced)
		munmap((void *)ring->produced, produced_length(ring));
	close_fd(&ring->fd);
	*ring = (struct bpf_ring){.fd = -1};
}

size_t bpf_ring_take(struct bpf_ring *ring, void *record, size_t size)
{
	while (ring->produced &&
	       *ring->consumed != __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE)) {
		unsigned long at = *ring->consumed;
		const char *start =
			(const char *)ring->produced + getpagesize() + (at & (ring->size - 1));
		uint32_t header = __atomic_load_n((const uint32_t *)start, __ATOMIC_ACQUIRE);
		if (header & BPF_RINGBUF_BUSY_BIT)
			break;

		size_t length = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
		size_t copied = header & BPF_RINGBUF_DISCARD_BIT ? 0 : MIN(length, size);
		memcpy(record, start + BPF_RINGBUF_HDR_SZ, copied);
		__atomic_store_n(ring->consumed, at + BPF_RINGBUF_HDR_SZ + roundup(length, 8),
				 __ATOMIC_RELEASE);
		if (copied)
			return copied;
	}
	return 0;
}

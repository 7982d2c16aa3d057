#include "runtime/linux/bpf_trace.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/arena.h"
#include "base/cleanup.h"
#include "base/file.h"

static const uint32_t first_key;

void bpf_program_append(struct bpf_program *program, const struct bpf_insn *code, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*code) && program->count < BPF_MAX_PROGRAM; i++)
		program->code[program->count++] = code[i];
}

static int access_entry(enum bpf_cmd command, int map, void *value)
{
	bpf_request(request);

	request.map_fd = map;
	request.key = (uintptr_t)&first_key;
	request.value = (uintptr_t)value;
	return bpf_call(command, &request);
}

/* The kernel maps the data twice in a row, so that no record wraps around. */
static size_t produced_length(const struct bpf_ring *ring)
{
	return getpagesize() + 2 * ring->size;
}

static int open_ring(struct bpf_ring *ring)
{
	ring->fd = bpf_make_map(BPF_MAP_TYPE_RINGBUF, 0, 0, ring->size);
	if (ring->fd < 0)
		return ring->fd;
	void *mapped = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (mapped == MAP_FAILED)
		return or_errno(-1);
	ring->consumed = mapped;
	mapped = mmap(NULL, produced_length(ring), PROT_READ, MAP_SHARED, ring->fd, getpagesize());
	if (mapped == MAP_FAILED)
		return or_errno(-1);
	ring->produced = mapped;
	return 0;
}

int bpf_trace_open(size_t ring_size, struct bpf_trace *trace)
{
	*trace = (struct bpf_trace){.ring.size = ring_size, .lost = -1};
	int result = open_ring(&trace->ring);
	if (result == 0)
		result = trace->lost =
			bpf_make_map(BPF_MAP_TYPE_ARRAY, sizeof(first_key), sizeof(uint64_t), 1);
	if (result < 0)
		bpf_trace_close(trace);
	return result < 0 ? result : 0;
}

void bpf_trace_close(struct bpf_trace *trace)
{
	while (trace->link_count > 0)
		close_fd(&trace->links[--trace->link_count]);
	close_fd(&trace->lost);
	if (trace->ring.consumed)
		munmap(trace->ring.consumed, getpagesize());
	if (trace->ring.produced)
		munmap((void *)trace->ring.produced, produced_length(&trace->ring));
	close_fd(&trace->ring.fd);
	*trace = (struct bpf_trace)NO_BPF_TRACE;
}

static int add_link(struct bpf_trace *trace, enum bpf_cmd command, union bpf_attr *request)
{
	int link = trace->link_count < COUNT_OF(trace->links) ? bpf_call(command, request) : -E2BIG;

	if (link < 0)
		return link;
	trace->links[trace->link_count++] = link;
	return 0;
}

int bpf_trace_tracepoint(struct bpf_trace *trace, const char *name, const struct bpf_insn *program,
			 size_t count)
{
	bpf_request(request);
	auto_close int loaded = bpf_load(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, program, count);

	request.raw_tracepoint.name = (uintptr_t)name;
	request.raw_tracepoint.prog_fd = loaded;
	return loaded < 0 ? loaded : add_link(trace, BPF_RAW_TRACEPOINT_OPEN, &request);
}

int bpf_trace_return(struct bpf_trace *trace, uint32_t function, struct bpf_program *program)
{
	bpf_request(request);

	/* The kernel wants 0 of this kind of program, and each INSN_RETURN gives 1. */
	for (size_t i = 1; i < program->count; i++)
		if (program->code[i].code == (BPF_JMP | BPF_EXIT))
			program->code[i - 1].imm = 0;
	auto_close int loaded = bpf_load_for(function, BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT,
					     program->code, program->count);
	request.raw_tracepoint.prog_fd = loaded;
	return loaded < 0 ? loaded : add_link(trace, BPF_RAW_TRACEPOINT_OPEN, &request);
}

int bpf_trace_addresses(struct bpf_trace *trace, int cgroup, enum bpf_attach_type hook,
			const struct bpf_insn *program, size_t count)
{
	bpf_request(request);
	auto_close int loaded = bpf_load(BPF_PROG_TYPE_CGROUP_SOCK_ADDR, hook, program, count);

	request.link_create.prog_fd = loaded;
	request.link_create.target_fd = cgroup;
	request.link_create.attach_type = hook;
	return loaded < 0 ? loaded : add_link(trace, BPF_LINK_CREATE, &request);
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

uint64_t bpf_trace_lost(const struct bpf_trace *trace)
{
	uint64_t count = 0;

	if (trace->lost >= 0)
		access_entry(BPF_MAP_LOOKUP_ELEM, trace->lost, &count);
	return count;
}

int bpf_cgroup_map(int cgroup)
{
	auto_close int map =
		bpf_make_map(BPF_MAP_TYPE_CGROUP_ARRAY, sizeof(first_key), sizeof(cgroup), 1);
	int result = map < 0 ? map : access_entry(BPF_MAP_UPDATE_ELEM, map, &cgroup);

	return result < 0 ? result : take_fd(&map);
}

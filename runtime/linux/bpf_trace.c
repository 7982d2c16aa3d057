#include "runtime/linux/bpf_trace.h"

#include "base/arena.h"
#include "base/cleanup.h"

static const uint32_t first_key;

static int make_single_map(enum bpf_map_type type, uint32_t value_size)
{
	return bpf_make_map(type, sizeof(first_key), value_size, 1);
}

static int access_entry(enum bpf_cmd command, int map, void *value)
{
	bpf_request(request);

	request.map_fd = map;
	request.key = (uintptr_t)&first_key;
	request.value = (uintptr_t)value;
	return bpf_call(command, &request);
}

int bpf_trace_open(size_t ring_size, struct bpf_trace *trace)
{
	*trace = (struct bpf_trace)NO_BPF_TRACE;
	int result = bpf_ring_open(ring_size, &trace->ring);
	if (result == 0)
		result = trace->lost = make_single_map(BPF_MAP_TYPE_ARRAY, sizeof(uint64_t));
	return result < 0 ? result : 0;
}

void bpf_trace_close(struct bpf_trace *trace)
{
	while (trace->link_count > 0)
		close_fd(&trace->links[--trace->link_count]);
	close_fd(&trace->lost);
	bpf_ring_close(&trace->ring);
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

uint64_t bpf_trace_lost(const struct bpf_trace *trace)
{
	uint64_t count = 0;

	if (trace->lost >= 0)
		access_entry(BPF_MAP_LOOKUP_ELEM, trace->lost, &count);
	return count;
}

int bpf_cgroup_map(int cgroup)
{
	auto_close int map = make_single_map(BPF_MAP_TYPE_CGROUP_ARRAY, sizeof(cgroup));
	int result = map < 0 ? map : access_entry(BPF_MAP_UPDATE_ELEM, map, &cgroup);

	return result < 0 ? result : take_fd(&map);
}

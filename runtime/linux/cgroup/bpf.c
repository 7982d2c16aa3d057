/* Attaches eBPF programs to a v2 cgroup. */
#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/linux/cgroup/devices.h"

/* The kernel's BPF_CGROUP_MAX_PROGS. */
#define MAX_PROGRAMS 64

static int open_earlier_program(int cgroup, enum bpf_attach_type hook)
{
	uint32_t ids[MAX_PROGRAMS] = {};
	bpf_request(request);

	request.query.target_fd = cgroup;
	request.query.attach_type = hook;
	request.query.prog_ids = (uintptr_t)ids;
	request.query.prog_cnt = MAX_PROGRAMS;
	if (bpf_call(BPF_PROG_QUERY, &request) < 0)
		return -1;
	for (size_t i = 0; i < request.query.prog_cnt; i++) {
		struct bpf_prog_info info = {};
		bpf_request(lookup);
		bpf_request(query);

		lookup.prog_id = ids[i];
		auto_close int fd = bpf_call(BPF_PROG_GET_FD_BY_ID, &lookup);
		query.info.bpf_fd = fd;
		query.info.info = (uintptr_t)&info;
		query.info.info_len = sizeof(info);
		if (fd >= 0 && bpf_call(BPF_OBJ_GET_INFO_BY_FD, &query) == 0 &&
		    text_is(info.name, BPF_PROGRAM_NAME))
			return take_fd(&fd);
	}
	return -1;
}

int cgroup_attach_program(const char *path, enum bpf_prog_type type, enum bpf_attach_type hook,
			  const bpf_program *program)
{
	bpf_request(request);

	auto_close int loaded = bpf_load(type, hook, program->items, program->count);
	if (loaded < 0)
		return loaded;
	auto_close int cgroup = open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	if (cgroup < 0)
		return cgroup;
	auto_close int earlier = open_earlier_program(cgroup, hook);

	request.target_fd = cgroup;
	request.attach_bpf_fd = loaded;
	request.attach_type = hook;
	/* A cgroup further down may add a program, and cannot override this one. */
	request.attach_flags = BPF_F_ALLOW_MULTI;
	if (earlier >= 0) {
		request.attach_flags |= BPF_F_REPLACE;
		request.replace_bpf_fd = earlier;
	}
	return bpf_call(BPF_PROG_ATTACH, &request);
}

int cgroup_allow_low_ports(const char *path)
{
	/* Bit 0 allows the call, and bit 1 skips the check for the capability. */
	struct bpf_insn instructions[] = {INSN_SET(BPF_REG_0, 3), INSN_EXIT};
	const bpf_program program = {instructions, COUNT_OF(instructions)};
	enum bpf_prog_type type = BPF_PROG_TYPE_CGROUP_SOCK_ADDR;

	return cgroup_attach_program(path, type, BPF_CGROUP_INET4_BIND, &program)
		       ?: cgroup_attach_program(path, type, BPF_CGROUP_INET6_BIND, &program);
}

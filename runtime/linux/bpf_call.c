#include "runtime/linux/bpf_call.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

int bpf_call(enum bpf_cmd command, union bpf_attr *request)
{
	return or_errno(syscall(SYS_bpf, command, request, sizeof(*request)));
}

int bpf_make_map(enum bpf_map_type type, uint32_t key_size, uint32_t value_size, uint32_t entries)
{
	bpf_request(request);

	request.map_type = type;
	request.key_size = key_size;
	request.value_size = value_size;
	request.max_entries = entries;
	return bpf_call(BPF_MAP_CREATE, &request);
}

int bpf_load_for(uint32_t function, enum bpf_prog_type type, enum bpf_attach_type hook,
		 const struct bpf_insn *program, size_t count)
{
	bool traces = type == BPF_PROG_TYPE_RAW_TRACEPOINT || type == BPF_PROG_TYPE_TRACING;
	bpf_request(request);
	int fd = -EAGAIN;

	request.prog_type = type;
	request.expected_attach_type = hook;
	request.attach_btf_id = function;
	request.insns = (uintptr_t)program;
	request.insn_cnt = count;
	/* The kernel lets no other tracing program read memory. */
	request.license = (uintptr_t)(traces ? "GPL" : "");
	memcpy(request.prog_name, BPF_PROGRAM_NAME, sizeof(BPF_PROGRAM_NAME));
	/* The verifier gives up when a signal arrives. */
	for (int i = 0; i < 8 && fd == -EAGAIN; i++)
		fd = bpf_call(BPF_PROG_LOAD, &request);
	return fd;
}

int bpf_load(enum bpf_prog_type type, enum bpf_attach_type hook, const struct bpf_insn *program,
	     size_t count)
{
	return bpf_load_for(0, type, hook, program, count);
}

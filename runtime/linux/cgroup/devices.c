#include "runtime/linux/cgroup/devices.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "runtime/linux/cgroup/files.h"

/* What the program keeps in which register. */
enum {
	RESULT = BPF_REG_0,
	REQUEST = BPF_REG_1,
	FIELD = BPF_REG_2,
};

#define EMIT(instruction) (*array_push(arena, program) = (struct bpf_insn)instruction) // NOLINT

static void emit_return(struct arena *arena, bpf_program *program, bool allowed)
{
	EMIT(INSN_SET(RESULT, allowed));
	EMIT(INSN_EXIT);
}

/*
 * As on v1, an exception that allows must cover all of the access, and one that denies, any. Each
 * loads the request anew, so the verifier need not follow what the earlier ones have ruled out.
 */
static void emit_exception(struct arena *arena, bpf_program *program,
			   const struct device_range *range, bool allows)
{
	const struct {
		size_t offset;
		int64_t mask;
		int skip_if;
		int64_t value;
	} tests[] = {
		{offsetof(struct bpf_cgroup_dev_ctx, access_type), 0xffff, BPF_JNE,
		 range->type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR},
		{offsetof(struct bpf_cgroup_dev_ctx, major), 0, BPF_JNE, range->major},
		{offsetof(struct bpf_cgroup_dev_ctx, minor), 0, BPF_JNE, range->minor},
		{offsetof(struct bpf_cgroup_dev_ctx, access_type),
		 (allows ? ~range->access : range->access) << 16, allows ? BPF_JNE : BPF_JEQ, 0},
	};
	size_t first = program->count;

	for_each_in_array(test, tests) {
		if (test->value == ANY_DEVICE)
			continue;
		EMIT(INSN_LOAD(BPF_W, FIELD, REQUEST, test->offset));
		if (test->mask)
			EMIT(INSN_APPLY(BPF_AND, FIELD, test->mask));
		EMIT(INSN_SKIP_IF(test->skip_if, FIELD, test->value, 0));
	}
	size_t tests_end = program->count;
	emit_return(arena, program, allows);
	for (size_t i = first; i < tests_end; i++)
		if (BPF_CLASS(program->items[i].code) == BPF_JMP)
			program->items[i].off = (int16_t)(program->count - i - 1);
}

static const char *number_text(struct arena *arena, int64_t number)
{
	return number == ANY_DEVICE ? "*" : arena_printf(arena, "%" PRId64, number);
}

static int write_lists(struct arena *arena, const char *path, const struct device_policy *policy)
{
	static const char *const lists[] = {"devices.deny", "devices.allow"};
	int result = cgroup_write(path, lists[policy->allows_by_default], "a");

	if (result < 0)
		return result;
	auto_close int list = cgroup_open(path, lists[!policy->allows_by_default], O_WRONLY);
	if (list < 0)
		return list;
	for_each(range, policy->exceptions) {
		const char *line = arena_printf(
			arena, "%c %s:%s %s", range->type, number_text(arena, range->major),
			number_text(arena, range->minor), device_access_text(range->access));
		result = range->access ? write_all(list, line, strlen(line)) : 0;
		if (result < 0)
			return result;
	}
	return 0;
}

int device_policy_apply(const struct cgroup *cgroup, const struct device_policy *policy,
			struct error *err)
{
	auto_arena struct arena arena = {};
	const struct cgroup_directory *directory = cgroup_find(cgroup, "devices");
	int result;

	if (policy->allows_by_default && policy->exceptions.count == 0)
		return 0;
	if (!directory && !cgroup->rootless)
		return fail_saying(err, -ENOENT,
				   "apply the device rules: the devices controller is not mounted");
	if (!directory)
		return 0;
	if (cgroup_is_v2(directory)) {
		bpf_program program = {};
		for_each(range, policy->exceptions)
			if (range->access)
				emit_exception(&arena, &program, range, !policy->allows_by_default);
		emit_return(&arena, &program, policy->allows_by_default);
		result = cgroup_attach_program(directory->path, BPF_PROG_TYPE_CGROUP_DEVICE,
					       BPF_CGROUP_DEVICE, &program);
	} else {
		result = write_lists(&arena, directory->path, policy);
	}
	/* Only the host's root may set them, and only it could make a device node. */
	if (cgroup->rootless && (result == -EPERM || result == -EACCES))
		return 0;
	return result < 0 ? fail(err, result, "apply the device rules to %s", directory->path) : 0;
}

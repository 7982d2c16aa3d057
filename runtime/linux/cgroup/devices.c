#include "runtime/linux/cgroup/devices.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "runtime/linux/cgroup/files.h"

/* How the kernel divides the 32 bits of a device's number. */
#define MAJOR_BITS 12
#define MINOR_BITS 20

/* What the program keeps in which register. */
enum {
	RESULT = BPF_REG_0,
	REQUEST = BPF_REG_1,
	ACCESS = BPF_REG_2,
	TYPE = BPF_REG_3,
	MAJOR = BPF_REG_4,
	MINOR = BPF_REG_5,
	NUMBER = BPF_REG_6,
};

#define EMIT(instruction) (*array_push(arena, program) = (struct bpf_insn)instruction) // NOLINT
#define LOAD_REQUEST(to, field) \
	INSN_LOAD(BPF_W, to, REQUEST, offsetof(struct bpf_cgroup_dev_ctx, field))

static int type_number(int type)
{
	return type == 'b' ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR;
}

static bool can_match(const struct device_range *range)
{
	return range->access && range->major < 1 << MAJOR_BITS && range->minor < 1 << MINOR_BITS;
}

/* Skips one instruction unless the device, whose type is right, is in the range. */
static struct bpf_insn skip_other_devices(const struct device_range *range)
{
	uint32_t major = range->major, minor = range->minor;

	if (range->major != ANY_DEVICE && range->minor != ANY_DEVICE)
		return (struct bpf_insn)INSN_SKIP_UNLESS(NUMBER, major << MINOR_BITS | minor, 1);
	if (range->major != ANY_DEVICE)
		return (struct bpf_insn)INSN_SKIP_UNLESS(MAJOR, major, 1);
	if (range->minor != ANY_DEVICE)
		return (struct bpf_insn)INSN_SKIP_UNLESS(MINOR, minor, 1);
	/* It never skips, but the verifier refuses what follows an exit that has no test. */
	return (struct bpf_insn)INSN_SKIP_UNLESS(TYPE, type_number(range->type), 1);
}

/*
 * As on v1, an exception that allows must cover all of the access, and one that denies, any. Each
 * loads the access anew, so the verifier need not follow what the earlier ones have ruled out.
 */
static void emit_exception(struct arena *arena, bpf_program *program,
			   const struct device_range *range, bool allows)
{
	unsigned tested = allows ? ALL_DEVICE_ACCESS & ~range->access : range->access;

	if (tested) {
		EMIT(LOAD_REQUEST(ACCESS, access_type));
		EMIT(INSN_APPLY(BPF_AND, ACCESS, tested << 16));
		EMIT(INSN_SKIP_IF(allows ? BPF_JNE : BPF_JEQ, ACCESS, 0, 2));
	}
	*array_push(arena, program) = skip_other_devices(range);
	EMIT(INSN_EXIT);
}

/* Every start waits for the verifier, whose time grows with each branch: most rules take one. */
static int emit_policy(struct arena *arena, bpf_program *program,
		       const struct device_policy *policy)
{
	EMIT(LOAD_REQUEST(MAJOR, major));
	EMIT(LOAD_REQUEST(MINOR, minor));
	EMIT(INSN_COPY(NUMBER, MAJOR));
	EMIT(INSN_APPLY(BPF_LSH, NUMBER, MINOR_BITS));
	EMIT(INSN_COMBINE(BPF_OR, NUMBER, MINOR));
	EMIT(LOAD_REQUEST(TYPE, access_type));
	EMIT(INSN_APPLY(BPF_AND, TYPE, 0xffff));
	EMIT(INSN_SET(RESULT, !policy->allows_by_default));
	for (int type = 'b'; type <= 'c'; type++) {
		EMIT(INSN_SKIP_UNLESS(TYPE, type_number(type), 0));
		size_t first = program->count;
		for_each(range, policy->exceptions)
			if (range->type == type && can_match(range))
				emit_exception(arena, program, range, !policy->allows_by_default);
		EMIT(INSN_SET(RESULT, policy->allows_by_default));
		EMIT(INSN_EXIT);
		if (program->count - first > INT16_MAX)
			return -E2BIG;
		program->items[first - 1].off = (int16_t)(program->count - first);
	}
	EMIT(INSN_SET(RESULT, policy->allows_by_default));
	EMIT(INSN_EXIT);
	return 0;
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
		result = emit_policy(&arena, &program, policy)
				 ?: cgroup_attach_program(directory->path,
							  BPF_PROG_TYPE_CGROUP_DEVICE,
							  BPF_CGROUP_DEVICE, &program);
	} else {
		result = write_lists(&arena, directory->path, policy);
	}
	/* Only the host's root may set them, and only it could make a device node. */
	if (cgroup->rootless && (result == -EPERM || result == -EACCES))
		return 0;
	return result < 0 ? fail(err, result, "apply the device rules to %s", directory->path) : 0;
}

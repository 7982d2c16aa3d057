/* What is asked of libseccomp. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/library.h"
#include "runtime/linux/seccomp/rules.h"

#define LARGEST_PROGRAM (UINT16_MAX * sizeof(struct sock_filter))

static struct {
	LIBRARY_FUNCTION(seccomp_init);
	LIBRARY_FUNCTION(seccomp_release);
	LIBRARY_FUNCTION(seccomp_arch_add);
	LIBRARY_FUNCTION(seccomp_rule_add_array);
	LIBRARY_FUNCTION(seccomp_export_bpf);
	LIBRARY_FUNCTION(seccomp_syscall_resolve_name_arch);
} library;

int libseccomp_load(struct error *err)
{
	const struct library_symbol symbols[] = {
		LIBRARY_SYMBOL(library, seccomp_init),
		LIBRARY_SYMBOL(library, seccomp_release),
		LIBRARY_SYMBOL(library, seccomp_arch_add),
		LIBRARY_SYMBOL(library, seccomp_rule_add_array),
		LIBRARY_SYMBOL(library, seccomp_export_bpf),
		LIBRARY_SYMBOL(library, seccomp_syscall_resolve_name_arch),
	};

	return library_load("libseccomp.so.2", symbols, COUNT_OF(symbols), err);
}

const char *libseccomp_path(void)
{
	Dl_info found;

	return dladdr(library.seccomp_init, &found) ? found.dli_fname : NULL;
}

int libseccomp_number(const struct abi *abi, const char *name)
{
	return library.seccomp_syscall_resolve_name_arch(abi->token, name);
}

bool libseccomp_knows(const char *name)
{
	return libseccomp_number(host_abis, name) != __NR_SCMP_ERROR;
}

static int add_rule(scmp_filter_ctx context, const struct rule *rule, struct error *err)
{
	for_each(name, *rule->names) {
		/* For a call of another ABI this is a negative token, which rules accept. */
		int number = libseccomp_number(host_abis, *name);
		if (number == __NR_SCMP_ERROR)
			continue;
		int result = library.seccomp_rule_add_array(
			context, rule->action, number, rule->condition_count, rule->conditions);
		if (result == -EEXIST)
			return refuse(err, "the rules for %s contradict each other", *name);
		if (result < 0)
			return fail(err, result, "add the rule for %s", *name);
	}
	return 0;
}

static int add_rules(scmp_filter_ctx context, const struct rule_set *set, struct error *err)
{
	for (const struct abi *abi = host_abis + 1; abi < host_abis + host_abi_count; abi++) {
		if (!rules_cover_abi(set, abi))
			continue;
		int result = library.seccomp_arch_add(context, abi->token);
		if (result < 0)
			return fail(err, result, "add the architecture %s", abi->name);
	}
	/* libseccomp refuses a rule that says what the default says. */
	for_each(rule, set->rules)
		if (rule->action != set->default_action && add_rule(context, rule, err) < 0)
			return err->code;
	return 0;
}

static int export_program(struct arena *arena, scmp_filter_ctx context,
			  struct syscall_filter *program, struct error *err)
{
	auto_buffer struct buffer bytes = {};
	auto_close int fd = or_errno(memfd_create("seccomp", MFD_CLOEXEC));
	int result = fd < 0 ? fd : library.seccomp_export_bpf(context, fd);

	if (result == 0)
		result = or_errno(lseek(fd, 0, SEEK_SET));
	if (result == 0)
		result = read_all(fd, LARGEST_PROGRAM, &bytes);
	if (result < 0)
		return fail(err, result, "compile the filter");
	program->instructions = (struct sock_filter *)arena_copy(arena, bytes.bytes, bytes.size);
	program->count = bytes.size / sizeof(struct sock_filter);
	return 0;
}

int libseccomp_compile(struct arena *arena, const struct rule_set *set,
		       struct syscall_filter *program, struct error *err)
{
	scmp_filter_ctx context = library.seccomp_init(set->default_action);

	if (!context)
		return refuse(err, "libseccomp or the kernel does not support the default action");
	int result = add_rules(context, set, err);
	if (result == 0)
		result = export_program(arena, context, program, err);
	library.seccomp_release(context);
	return result;
}

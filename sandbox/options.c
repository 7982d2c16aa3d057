#include "sandbox/options.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/number.h"
#include "runtime/linux/credentials.h"
#include "runtime/monitor/audit/writable.h"
#include "sandbox/approval.h"
#include "spec/injected_headers.h"
#include "spec/limit.h"

#define DEFAULT_TIMEOUT_MS 30000
#define DEFAULT_DISK (10ULL << 30)
/* The init and the command. */
#define MIN_PIDS 2
#define MIN_MEMORY (2 << 20)
/* The kernel takes no quota below 1 ms in a period of 100. */
#define MIN_MILLICPUS 10
#define INJECTION_FORM "HOST[:PORT]=FILE, with lines such as Authorization: Bearer KEY in FILE"

static void override_limit(optional_u64 option, uint64_t *limit, uint64_t *ceiling)
{
	if (option.set)
		*limit = *ceiling = option.value;
}

/* Those are made for files in memory. A size that a profile has chosen stays. */
static void raise_built_in_sizes(const struct sandbox_options *options,
				 struct profile_limits *limits)
{
	const struct profile_limits *built_in = &profile_built_in("untrusted")->limits;

	if (limits->disk == built_in->disk)
		limits->disk = DEFAULT_DISK;
	if (limits->file_size == built_in->file_size)
		limits->file_size =
			options->disk.set && !options->disk.value
				? 0
				: MAX(MAX(limits->disk, options->disk.value), built_in->file_size);
}

static int check_root(const struct sandbox_options *options, struct error *err)
{
	if (options->storage && !text_is(options->storage, "memory") &&
	    !text_is(options->storage, "disk"))
		return refuse(err, "--storage: \"%s\" is not memory or disk", options->storage);
	if (options->image && options->rootfs)
		return refuse(err, "--image and --rootfs each name the root; give one of them");
	if (options->image && !sandbox_is_on_disk(options) && !caller_is_host_root())
		return refuse(err, "--image with --storage memory needs root; leave out --storage");
	return 0;
}

static int override_profile(const struct sandbox_options *options, struct profile *profile,
			    struct error *err)
{
	struct profile_limits *limits = &profile->limits, *ceilings = &profile->ceilings;
	optional_u64 cpus = {.set = options->cpus != NULL};

	if (cpus.set && (parse_scaled(options->cpus, 1000, &cpus.value) < 0 ||
			 (cpus.value && cpus.value < MIN_MILLICPUS) || cpus.value > INT32_MAX))
		return refuse(err, "--cpus: \"%s\" is not a number such as 0.5 or 2, from 0.01 up",
			      options->cpus);
	if (options->pids.value && options->pids.value < MIN_PIDS)
		return refuse(err, "--pids: the init counts too, so a command needs at least 2");
	if (options->memory.value && options->memory.value < MIN_MEMORY)
		return refuse(err, "--memory: a sandbox needs at least 2M to start");
	if (tier_choose(options->isolation, profile, err) < 0)
		return err->code;
	if (options->microvm_emulate && profile->isolation != ISOLATION_MICROVM)
		return refuse(err, "--microvm-emulate goes only with --isolation microvm");
	profile->microvm_emulate |= options->microvm_emulate;
	if (sandbox_is_on_disk(options))
		raise_built_in_sizes(options, limits);
	override_limit(cpus, &limits->millicpus, &ceilings->millicpus);
	override_limit(options->memory, &limits->memory, &ceilings->memory);
	override_limit(options->pids, &limits->pids, &ceilings->pids);
	override_limit(options->disk, &limits->disk, &ceilings->disk);
	override_limit(options->file_size, &limits->file_size, &ceilings->file_size);
	profile->readonly_root = !sandbox_has_own_root(options);
	return 0;
}

static int add_injection(struct arena *arena, const struct sandbox_options *options,
			 struct profile *profile, struct error *err)
{
	if (!options->inject_headers.count && !options->egress_ca)
		return 0;

	const char *here = path_resolve(arena, ".") ?: "/";
	for_each(text, options->inject_headers) {
		char *file = arena_string(arena, *text), *host = strsep(&file, "=");
		struct stat about;
		/* Neither is quoted, in case somebody has given the header itself. */
		if (text_is_empty(file) || strchr(host, ' '))
			return refuse(err, "--inject-header: expected " INJECTION_FORM);
		if (stat(file, &about) < 0 || !S_ISREG(about.st_mode))
			return refuse(
				err,
				"--inject-header: the file for %s is missing, or is not a regular file; expected " INJECTION_FORM,
				host);
		*array_push(arena, &profile->inject_headers) =
			(struct string_pair){host, path_absolute(arena, here, file)};
	}
	if (!profile->inject_headers.count)
		return refuse(err, "--egress-ca is only for the hosts of --inject-header");
	if (options->egress_ca)
		profile->egress_ca = path_absolute(arena, here, options->egress_ca);
	return injection_rules_parse(arena, &profile->inject_headers, &(injection_rules){}, err) < 0
		       ? fail_within(err, "--inject-header")
		       : 0;
}

static int add_egress_and_audit(struct arena *arena, const struct sandbox_options *options,
				struct profile *profile, struct error *err)
{
	for_each(host, options->allow_hosts)
		*array_push(arena, &profile->allow_hosts) = *host;
	for_each(range, options->allow_private)
		*array_push(arena, &profile->allow_private) = *range;
	if (add_injection(arena, options, profile, err) < 0 ||
	    profile_settle_egress(arena, profile, err) < 0)
		return err->code;
	if (!options->audit && !profile->audit)
		return 0;

	const char *here = path_resolve(arena, ".") ?: "/";
	profile->audit = path_absolute(arena, here, options->audit ?: profile->audit);
	return reach_check_outputs(
		profile->audit,
		options->output ? path_absolute(arena, here, options->output) : NULL, err);
}

static void warn_of_disk(const struct sandbox_options *options, const struct profile *profile,
			 uint64_t disk)
{
	uint64_t memory = limit_tighter(profile->limits.memory, profile->ceilings.memory);
	/* Nobody asked for the built-in size. */
	bool asked = options->disk.set || disk != profile_built_in("untrusted")->limits.disk;

	if (sandbox_is_on_disk(options) && disk && !caller_is_host_root())
		urgent_warning("--disk is not enforced: only root can bound files on disk");
	if (!sandbox_is_on_disk(options) && asked && memory && disk > memory)
		warning("--disk is above --memory, and files are kept in memory: a command that fills the disk is killed for memory first");
}

int sandbox_options_settle(struct arena *arena, const struct sandbox_options *options,
			   const char *choice, struct profile *profile, struct call_limits *limits,
			   struct error *err)
{
	if (profile_load(arena, choice, profile, err) < 0)
		return err->code;
	if (!profile->hardened)
		return refuse(err,
			      "the profile %s %s, so it cannot make a sandbox; "
			      "use --profile untrusted",
			      profile->name,
			      profile->unenforced ? "is not enforced" : "restricts nothing");
	if (options->tty && options->json)
		return refuse(err, "--tty shows the command's output, so it cannot go with --json");
	if (check_root(options, err) < 0 || override_profile(options, profile, err) < 0 ||
	    add_egress_and_audit(arena, options, profile, err) < 0 ||
	    sandbox_add_approver(arena, options, profile, err) < 0)
		return err->code;

	struct profile_limits *given = &profile->limits, *ceilings = &profile->ceilings;
	given->timeout_ms = given->timeout_ms ?: options->tty ? 0 : DEFAULT_TIMEOUT_MS;
	override_limit(options->timeout, &given->timeout_ms, &ceilings->timeout_ms);
	*limits = (struct call_limits){
		.timeout_ms = limit_tighter(given->timeout_ms, ceilings->timeout_ms),
		.cpu_time_ms = options->cpu_time.value,
		.output = options->max_output.set ? options->max_output.value
			  : options->json	  ? DEFAULT_JSON_OUTPUT
						  : 0,
		.disk = limit_tighter(given->disk, ceilings->disk),
		.file_size = limit_tighter(given->file_size, ceilings->file_size),
		.max_files = options->max_files,
	};
	warn_of_disk(options, profile, limits->disk);
	/* The caller keeps the time of each call, so the container needs no monitor for it. */
	given->timeout_ms = ceilings->timeout_ms = 0;
	return 0;
}

/* `runcage profile`: checks a profile, and suggests one from an audit log. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/suggest.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/seccomp/filter.h"
#include "runtime/monitor/egress/secret_files.h"
#include "runtime/tiers/tiers.h"

static int check_headers(struct arena *arena, const char *path, struct error *err)
{
	auto_close int copy = secret_file_copy(path, HEADER_FILE_MAX_BYTES, err);
	auto_buffer struct buffer text = {};

	if (copy < 0)
		return copy;
	int result = read_from_start(copy, HEADER_FILE_MAX_BYTES, &text);
	return result < 0 ? fail(err, result, "read %s", path)
			  : header_file_parse(arena, path, buffer_text(&text), text.size,
					      &(string_map){}, err);
}

/* What would otherwise show only when a container is created. */
static int check_more(struct arena *arena, const struct profile *profile, struct error *err)
{
	const struct allowlist_options allowlist = {&profile->allow_syscalls};
	const struct tier *tier = tiers[profile->isolation];
	struct syscall_filter filter;

	if (tier->has_own_kernel && profile->enforce.set && !profile->enforce.value)
		return refuse(err, "enforce: the isolation %s has no dry run", tier->name);
	if (tier->has_own_kernel && !tier->report_activity && profile->audit)
		return refuse(err, "audit: the isolation %s has no audit log", tier->name);
	for_each(entry, profile->inject_headers)
		if (access(entry->value, R_OK) == 0 && check_headers(arena, entry->value, err) < 0)
			return fail_within(err, "injectHeaders");
	return filter_from_allowlist(arena, &allowlist, &filter, err);
}

/* Only warnings, since the profile may be meant for another host. */
static void warn_of_missing_files(struct arena *arena, const struct profile *profile)
{
	const char *log = profile->audit;

	if (log && access(arena_copy(arena, log, path_last(log) - log), F_OK) < 0)
		warning("audit: the folder of %s is missing on this host", log);
	for_each(entry, profile->inject_headers)
		if (access(entry->value, R_OK) < 0)
			warning("injectHeaders: %s cannot be read on this host", entry->value);
	if (profile->egress_ca && access(profile->egress_ca, R_OK) < 0)
		warning("egressCa: %s cannot be read on this host", profile->egress_ca);
	for_each_in_array(hooks, profile->hooks.of)
		for_each(hook, *hooks)
			if (access(hook->path, X_OK) < 0)
				warning("hooks: %s is no program on this host", hook->path);
}

static int run_check(const struct invocation *call, struct error *err)
{
	struct profile profile;

	if (profile_load_checked(call->arena, call->arguments.items[0], check_more, &profile, err) <
	    0)
		return err->code;
	warn_of_missing_files(call->arena, &profile);
	if (profile.unenforced)
		warning("enforce is false, so this profile stops nothing");
	return 0;
}

static int run_suggest(const struct invocation *call, struct error *err)
{
	const char *path = call->arguments.items[0];
	bool is_input = text_is(path, "-");
	auto_close int fd =
		is_input ? or_errno(dup(STDIN_FILENO)) : open_at(AT_FDCWD, path, O_RDONLY);
	struct suggestion suggestion = {call->arena, call->options};

	if (fd < 0)
		return fail(err, fd, "open %s", path);
	/* The log holds the workload's own text. */
	if (privileges_drop(err) < 0 ||
	    suggestion_read_log(&suggestion, is_input ? "the input" : path, fd, err) < 0 ||
	    print_json(suggestion_conclude(&suggestion), JSON_INDENTED, err) < 0)
		return err->code;
	return suggestion.falls_short ? EXIT_FALLS_SHORT : 0;
}

static const struct option_spec suggest_options[] = {
	OPTION(TEXT, struct log_selection, id, "id", 0, "ID",
	       "only the containers whose ids start with this"),
	OPTION(TEXT, struct log_selection, pod, "pod", 0, "[NAMESPACE/]NAME",
	       "only the containers of this pod"),
	{},
};

static const struct command *const subcommands[] = {
	&(const struct command){"check", "NAME|FILE",
				"Check a profile, and name the line of a mistake",
				.min_arguments = 1, .max_arguments = 1, .run = run_check},
	&(const struct command){
		"suggest", "AUDIT_LOG", "Print the tightest profile under which a logged run works",
		"Make the log with a profile of {\"enforce\": false, \"audit\": FILE}.\n"
		"The reasons and the warnings go to standard error: read them.",
		suggest_options, .options_size = sizeof(struct log_selection), .min_arguments = 1,
		.max_arguments = 1, .run = run_suggest},
	NULL,
};

const struct command profile_command = {
	.name = "profile",
	.arguments = "COMMAND [ARGUMENT...]",
	.summary = "Check a profile, or have one suggested from an audit log",
	.subcommands = subcommands,
};

#include "sandbox/call/verdict.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/text.h"

static const char *const status_names[] = {
	[VERDICT_EXITED] = "exited",   [VERDICT_SIGNALED] = "signaled",
	[VERDICT_TIMEOUT] = "timeout", [VERDICT_CPU_TIME] = "cpu_time",
	[VERDICT_OOM] = "oom",	       [VERDICT_START_FAILED] = "start_failed",
};

static const struct {
	const char *key;
	const char *in_words;
} limit_names[LIMIT_KINDS] = {
	[LIMIT_TIMEOUT] = {"timeout", "time (--timeout)"},
	[LIMIT_CPU_TIME] = {"cpu_time", "CPU time (--cpu-time)"},
	[LIMIT_MEMORY] = {"memory", "memory (--memory)"},
	[LIMIT_PIDS] = {"pids", "processes and threads (--pids)"},
	[LIMIT_DISK] = {"disk", "writable space (--disk)"},
	[LIMIT_FILE_SIZE] = {"file_size", "file size (--file-size)"},
	[LIMIT_OUTPUT] = {"output", "output (--max-output)"},
	[LIMIT_LIFETIME] = {"lifetime", "the session's life (--lifetime)"},
};

const char *limit_name(enum limit_kind kind)
{
	return limit_names[kind].key;
}

const char *verdict_status_name(const struct verdict *verdict)
{
	return status_names[verdict->status];
}

void verdict_set_fate(struct verdict *verdict, int wait_status)
{
	if (WIFEXITED(wait_status)) {
		verdict->status = VERDICT_EXITED;
		verdict->exit_code = WEXITSTATUS(wait_status);
		return;
	}
	verdict->signal = WTERMSIG(wait_status);
	bool for_memory = verdict->signal == SIGKILL && verdict->hit[LIMIT_MEMORY];
	verdict->status = for_memory ? VERDICT_OOM : VERDICT_SIGNALED;
	verdict->hit[LIMIT_FILE_SIZE] |= verdict->signal == SIGXFSZ;
}

void verdict_set_time_limit(struct verdict *verdict, enum limit_kind limit)
{
	verdict->status = limit == LIMIT_TIMEOUT ? VERDICT_TIMEOUT : VERDICT_CPU_TIME;
	verdict->signal = SIGKILL;
	verdict->hit[limit] = true;
}

void verdict_set_interrupted(struct verdict *verdict, int signal)
{
	verdict->status = VERDICT_SIGNALED;
	verdict->signal = signal;
	verdict->interrupted = true;
}

void verdict_set_start_failure(struct verdict *verdict, int error_number, const char *message)
{
	verdict->status = VERDICT_START_FAILED;
	verdict->exit_code = error_number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	verdict->message = message;
}

int verdict_exit_status(const struct verdict *verdict)
{
	if (verdict->status == VERDICT_TIMEOUT || verdict->status == VERDICT_CPU_TIME)
		return EXIT_TIME_LIMIT;
	return verdict->signal ? 128 + verdict->signal : verdict->exit_code;
}

const char *verdict_explanation(struct arena *arena, const struct verdict *verdict)
{
	bool ended = verdict->status != VERDICT_EXITED &&
		     (verdict->status != VERDICT_SIGNALED || verdict->signal == SIGXFSZ);
	auto_buffer struct buffer limits = {};

	if (verdict->message && verdict->status != VERDICT_OOM)
		return verdict->message;
	for (int kind = 0; kind < LIMIT_KINDS; kind++)
		if (verdict->hit[kind])
			buffer_printf(&limits, "%s%s", limits.size ? " and on " : "",
				      limit_names[kind].in_words);
	if (!limits.size)
		return NULL;
	return arena_printf(arena, "the command %s the limit on %s",
			    ended ? "was ended by" : "ran into", limits.bytes);
}

static const char *signal_name(struct arena *arena, int signal)
{
	if (!signal)
		return NULL;
	if (sigabbrev_np(signal))
		return arena_printf(arena, "SIG%s", sigabbrev_np(signal));
	return arena_printf(arena, "SIGRTMIN%+d", signal - SIGRTMIN);
}

static void add_names(struct arena *arena, struct json *root, const char *key,
		      const string_list *names)
{
	struct json *list = json_add(arena, root, key, names ? JSON_ARRAY : JSON_NULL);

	for (size_t i = 0; names && i < names->count; i++)
		json_add_text(arena, list, NULL, names->items[i]);
}

static void add_count(struct arena *arena, struct json *root, const char *key, optional_u64 count)
{
	if (count.set)
		json_add_unsigned(arena, root, key, count.value);
	else
		json_add(arena, root, key, JSON_NULL);
}

static void add_time(struct arena *arena, struct json *root, const char *key, optional_u64 us)
{
	if (us.set)
		json_add_number(arena, root, key,
				arena_printf(arena, "%" PRIu64 ".%03" PRIu64, us.value / 1000,
					     us.value % 1000));
	else
		json_add(arena, root, key, JSON_NULL);
}

static void add_stream(struct arena *arena, struct json *root, const char *name,
		       const struct captured *stream)
{
	json_add_bytes(arena, root, name, stream->text ?: "", stream->size);
	json_add_unsigned(arena, root, arena_printf(arena, "%s_bytes", name), stream->total);
	json_add_bool(arena, root, arena_printf(arena, "%s_truncated", name), stream->truncated);
}

static void add_files(struct arena *arena, struct json *root, const struct verdict *verdict)
{
	const struct file_report *report = &verdict->files;
	struct json *files = json_add(arena, root, "files", JSON_ARRAY);
	struct json *skipped = json_add(arena, root, "skipped_files", JSON_ARRAY);
	size_t most = verdict->max_files.set ? verdict->max_files.value : SIZE_MAX;

	for (size_t i = 0; i < MIN(report->files.count, most); i++) {
		struct json *item = json_add(arena, files, NULL, JSON_OBJECT);
		json_add_text(arena, item, "path", report->files.items[i].path);
		json_add_unsigned(arena, item, "bytes", report->files.items[i].size);
	}
	for (size_t i = 0; i < MIN(report->skipped.count, most); i++) {
		struct json *item = json_add(arena, skipped, NULL, JSON_OBJECT);
		json_add_text(arena, item, "path", report->skipped.items[i].key);
		json_add_text(arena, item, "reason", report->skipped.items[i].value);
	}
	json_add_bool(arena, root, "files_truncated",
		      MAX(report->files.count, report->skipped.count) > most);
}

static void add_field(struct arena *arena, struct json *parent, const char *key,
		      const struct reply_text *text)
{
	if (text->bytes)
		json_add_bytes(arena, parent, key, text->bytes, text->size);
	else
		json_add(arena, parent, key, JSON_NULL);
}

/* The reader has parsed them and written them anew, so that this process need not. */
static void add_outputs(struct arena *arena, struct json *root, const struct reply_text *fields)
{
	const char *written = fields[REPLY_OUTPUTS].bytes;
	struct json *outputs =
		json_add(arena, root, "outputs", written ? JSON_VERBATIM : JSON_ARRAY);

	outputs->text = written;
	/* The interpreter of an earlier release gives no more than this. */
	if (!written && fields[REPLY_RESULT].bytes)
		add_field(arena, json_add(arena, outputs, NULL, JSON_OBJECT), "text/plain",
			  &fields[REPLY_RESULT]);
	json_add_bool(arena, root, "outputs_truncated", fields[REPLY_IS_CUT].bytes != NULL);
}

static void add_cell(struct arena *arena, struct json *root, const struct verdict *verdict)
{
	const struct reply_text *fields = verdict->reply.of;
	bool failed = fields[REPLY_ERROR_TYPE].bytes != NULL;

	add_field(arena, root, "result", &fields[REPLY_RESULT]);
	add_outputs(arena, root, fields);
	struct json *error = json_add(arena, root, "error", failed ? JSON_OBJECT : JSON_NULL);
	if (failed) {
		add_field(arena, error, "type", &fields[REPLY_ERROR_TYPE]);
		add_field(arena, error, "message", &fields[REPLY_ERROR_MESSAGE]);
		add_field(arena, error, "traceback", &fields[REPLY_TRACEBACK]);
	}
	json_add_bool(arena, root, "state_lost", verdict->state_lost);
}

struct json *verdict_to_json(struct arena *arena, const struct verdict *verdict)
{
	struct json *root = json_add(arena, NULL, NULL, JSON_OBJECT);
	string_list hit = {};

	for (int kind = 0; kind < LIMIT_KINDS; kind++)
		if (verdict->hit[kind])
			*array_push(arena, &hit) = limit_names[kind].key;
	json_add_text(arena, root, "status", verdict_status_name(verdict));
	add_count(arena, root, "exit_code", (optional_u64){!verdict->signal, verdict->exit_code});
	json_add_text(arena, root, "signal", signal_name(arena, verdict->signal));
	if (verdict->message)
		json_add_text(arena, root, "message", verdict->message);
	add_names(arena, root, "limits_hit", &hit);
	add_names(arena, root, "unenforced", &verdict->unenforced);
	add_names(arena, root, "denied_syscalls",
		  verdict->denials_seen ? &verdict->denied_syscalls : NULL);
	json_attach(root, "denied_hosts",
		    verdict->denied_hosts ?: json_add(arena, NULL, NULL, JSON_NULL));
	add_stream(arena, root, "stdout", &verdict->output[0]);
	add_stream(arena, root, "stderr", &verdict->output[1]);
	add_time(arena, root, "wall_ms", (optional_u64){true, verdict->wall_us});
	add_time(arena, root, "cpu_ms", verdict->cpu_us);
	add_count(arena, root, "peak_memory_bytes", verdict->peak_memory);
	add_count(arena, root, "peak_pids", verdict->peak_pids);
	add_files(arena, root, verdict);
	if (verdict->is_of_cell)
		add_cell(arena, root, verdict);
	return root;
}

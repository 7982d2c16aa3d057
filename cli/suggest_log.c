/* Reads an audit log of any size, line by line, for what its containers needed. */
#include <stdlib.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/suggest.h"

/* Well above the longest line that runcage writes. */
#define MAX_LINE (1 << 20)
#define READ_SIZE (64 << 10)
#define MAX_NEEDS 4096
#define MAX_RUNS 16384

/* A container whose `exit` line has not come yet. */
struct run {
	struct arena arena;
	const char *id;
	bool is_dry;
	/* These count only if it fails. */
	need_list refusals;
};

struct reader {
	struct suggestion *suggestion;
	/* For one line. */
	struct arena arena;
	ARRAY(struct run) runs;
	size_t lines, good_lines, bad_lines, starts, dry_starts, unconfined_starts;
	struct error first_problem;
};

static void add_need(struct suggestion *suggestion, struct arena *arena, need_list *needs,
		     struct need need)
{
	if (!need.value)
		return;
	for_each(known, *needs) {
		if (known->kind != need.kind || known->was_refused != need.was_refused ||
		    !text_is(known->value, need.value))
			continue;
		known->peak = MAX(known->peak, need.peak);
		return;
	}
	if (needs->count == MAX_NEEDS) {
		if (!suggestion->falls_short)
			warning("the log has over %d different needs, and the rest is left out",
				MAX_NEEDS);
		suggestion->falls_short = true;
		return;
	}
	need.value = arena_printf(arena, "%.4096s", need.value);
	need.evidence = arena_printf(arena, "%.300s", need.evidence ?: "");
	*array_push(arena, needs) = need;
}

static void note(struct reader *reader, struct need need)
{
	struct suggestion *suggestion = reader->suggestion;

	add_need(suggestion, suggestion->arena, &suggestion->needs, need);
}

static void caution(struct reader *reader, const char *sentence)
{
	note(reader, (struct need){NEED_CAUTION, sentence});
}

/* A member as it is spelt, for a sentence. */
static const char *spell(const struct json *line, const char *key)
{
	const struct json *value = json_get(line, key);

	return value && value->text ? value->text : "?";
}

static const char *spell_call(struct arena *arena, const struct json *line)
{
	return arena_printf(arena, "%s called %s", spell(line, "name"), spell(line, "syscall"));
}

static struct run *find_run(struct reader *reader, const char *id)
{
	for (size_t i = reader->runs.count; i-- > 0;)
		if (text_is(reader->runs.items[i].id, id))
			return &reader->runs.items[i];
	if (reader->runs.count == MAX_RUNS) {
		note(reader,
		     (struct
		      need){NEED_IMPOSSIBLE,
			    "too many containers of the log never end; choose with --id or --pod"});
		return NULL;
	}
	struct run *run = array_push(reader->suggestion->arena, &reader->runs);
	*run = (struct run){};
	run->id = arena_string(&run->arena, id);
	return run;
}

static void end_run(struct reader *reader, struct run *run, bool succeeded)
{
	if (!succeeded)
		for_each(need, run->refusals)
			note(reader, *need);
	arena_release(&run->arena);
	*run = reader->runs.items[--reader->runs.count];
}

static void read_start(struct reader *reader, struct run *run, const struct json *line)
{
	const struct json *rules = json_get(line, "rules");
	const struct profile *built_in = profile_built_in(spell(line, "profile"));
	struct profile profile = {};

	/* An earlier runcage logged only the name. */
	if (!rules || schema_decode(&reader->arena, "rules", &stored_profile_schema, rules,
				    &profile, &(struct error){}) < 0) {
		profile = *(built_in ?: profile_built_in("untrusted"));
		caution(reader,
			"the log is from another version of runcage, and may not show all that was needed");
	}
	run->is_dry = text_is(spell(line, "enforced"), "false");
	reader->starts++;
	reader->dry_starts += run->is_dry;
	reader->unconfined_starts += !profile.hardened;
	if (profile.hardened)
		suggestion_widen(reader->suggestion, &profile);
}

static struct need need_of_write(struct arena *arena, const struct json *line)
{
	const char *needs = json_get_text(line, "needs"), *mount = json_get_text(line, "mount");

	if (mount && !text_is(mount, "/"))
		return (struct need){
			NEED_CAUTION,
			arena_printf(arena,
				     "it writes to %s, which no key of a profile makes writable",
				     mount)};
	return (struct need){text_is(needs, "readonlyRoot") ? NEED_WRITABLE_ROOT : NEED_FOLDER,
			     json_get_text(line, "folder"),
			     arena_printf(arena, "a write to %s", spell(line, "path")),
			     .has_owner = json_get(line, "owner")};
}

static void read_config_line(struct reader *reader, const struct json *line)
{
	const char *field = spell(line, "field"), *asked = spell(line, "asked");
	bool is_refused = text_is(spell(line, "refused"), "true");

	if (is_refused && text_after(field, "process.capabilities."))
		note(reader,
		     (struct need){NEED_ASKED_CAPABILITIES, asked, "the config asks for it"});
	else if (is_refused)
		note(reader, (struct need){NEED_IMPOSSIBLE,
					   arena_printf(&reader->arena, "%s: %s is refused: %s",
							field, asked, spell(line, "reason"))});
	else if (text_after(field, "mounts[") && text_is(spell(line, "given"), "removed"))
		caution(reader,
			"reads are not logged: if it uses its service-account token, add \"serviceAccountToken\": true");
}

static void read_would_deny(struct reader *reader, const struct json *line)
{
	struct arena *arena = &reader->arena;
	const char *what = spell(line, "what");

	if (text_is(what, "config"))
		read_config_line(reader, line);
	else if (text_is(what, "write"))
		note(reader, need_of_write(arena, line));
	else if (text_is(what, "capability"))
		note(reader, (struct need){NEED_CAPABILITY, spell(line, "capability"),
					   spell_call(arena, line)});
	else if (text_is(what, "syscall"))
		note(reader,
		     (struct need){NEED_SYSCALL, spell(line, "syscall"), spell_call(arena, line)});
	else if (text_is(what, "listen"))
		note(reader,
		     (struct need){NEED_NETWORK, "",
				   arena_printf(arena, "it binds port %s", spell(line, "port"))});
	else if (text_is(what, "connect"))
		note(reader,
		     (struct need){NEED_NETWORK, "",
				   arena_printf(arena, "it connects to %s", spell(line, "host"))});
	else if (text_is(what, "limit"))
		note(reader, (struct need){NEED_LIMIT, spell(line, "limit"),
					   .peak = strtoull(spell(line, "peak"), NULL, 10)});
	else if (text_is(what, "set_id"))
		caution(reader,
			arena_printf(
				arena,
				"%s to set a set-id bit, which no hardened profile allows there",
				spell_call(arena, line)));
	else
		caution(reader,
			"the log is from another version of runcage, and may not show all that was needed");
}

/* Its value is NULL for any other line. */
static struct need need_of_refusal(struct arena *arena, const char *event, const struct json *line)
{
	if (text_is(event, "write_denied"))
		return need_of_write(arena, line);
	if (text_is(event, "capability_denied"))
		return (struct need){NEED_CAPABILITY, spell(line, "capability"),
				     spell_call(arena, line)};
	if (text_is(event, "syscall_denied"))
		return (struct need){NEED_SYSCALL, spell(line, "syscall")};
	if (text_is(event, "connect") && text_is(spell(line, "allowed"), "false"))
		return (struct need){
			NEED_CAUTION,
			"it was refused a connection; see \"allowHosts\" and \"network\""};
	if (text_is(event, "limit"))
		return (struct need){NEED_CAUTION, arena_printf(arena, "it hit the limit %s",
								spell(line, "limit"))};
	return (struct need){};
}

static void read_event(struct reader *reader, struct run *run, const char *event,
		       const struct json *line)
{
	const char *lacking = text_after(json_get_text(line, "limit"), "audit");

	if (text_is(event, "start")) {
		read_start(reader, run, line);
	} else if (text_is(event, "exit")) {
		end_run(reader, run, text_is(spell(line, "exit_code"), "0"));
	} else if (text_is(event, "would_deny")) {
		read_would_deny(reader, line);
	} else if (text_is(event, "limit") && lacking) {
		/* A dry run hears of a change even if its `file` line is left out. */
		if (*lacking || strstr(spell(line, "of"), "_den"))
			caution(reader,
				"the log has gaps, where more happened than could be watched");
	} else if (!run->is_dry) {
		/* What a dry run is refused, its own config refuses. */
		struct need need = need_of_refusal(&reader->arena, event, line);

		need.was_refused = need.kind != NEED_CAUTION;
		add_need(reader->suggestion, &run->arena, &run->refusals, need);
	}
}

static bool is_selected(struct reader *reader, const char *id, const struct json *line)
{
	const struct log_selection *selection = reader->suggestion->selection;
	const char *pod = json_get_text(line, "pod");

	if (selection->id && !text_after(id, selection->id))
		return false;
	return !selection->pod || text_is(pod, selection->pod) ||
	       (pod && text_is(arena_printf(&reader->arena, "%s/%s", spell(line, "namespace"), pod),
			       selection->pod));
}

static void count_bad_line(struct reader *reader, const char *problem)
{
	if (reader->bad_lines++ == 0)
		refuse(&reader->first_problem, "line %zu: %s", reader->lines, problem);
}

/* `is_whole` if a line end follows. */
static void read_line(struct reader *reader, const char *text, size_t size, bool is_whole)
{
	struct json *line = NULL;
	struct error problem;

	reader->lines++;
	if (strspn(text, " \t\r") >= size)
		return;
	int result = json_parse(&reader->arena, "", text, size, &line, &problem);
	const char *id = result < 0 ? NULL : json_get_text(line, "id");
	const char *event = result < 0 ? NULL : json_get_text(line, "event");

	if (id && event) {
		struct run *run = is_selected(reader, id, line) ? find_run(reader, id) : NULL;

		reader->good_lines++;
		if (run)
			read_event(reader, run, event, line);
	} else if (!is_whole && reader->good_lines > 0) {
		warning("line %zu, the last, is cut short, and is left out", reader->lines);
	} else {
		count_bad_line(reader, result == 0 ? "it has no \"id\" and \"event\""
				       : strstr(problem.message, "UTF-16")
					       ? "it is UTF-16; save it as UTF-8"
					       : "it is not JSON");
	}
	arena_release(&reader->arena);
}

static int read_lines(struct reader *reader, int fd)
{
	auto_buffer struct buffer text = {};
	bool is_too_long = false;

	for (;;) {
		int size = or_errno(
			TEMP_FAILURE_RETRY(read(fd, buffer_reserve(&text, READ_SIZE), READ_SIZE)));
		if (size < 0)
			return size;
		buffer_commit(&text, size);
		const char *at = text.bytes, *end = at + text.size;

		for (const char *stop; (stop = memchr(at, '\n', end - at)); at = stop + 1) {
			if (!is_too_long)
				read_line(reader, at, stop - at, true);
			is_too_long = false;
		}
		if (size == 0 && at < end && !is_too_long)
			read_line(reader, at, end - at, false);
		if (size == 0)
			return 0;
		if (end - at > MAX_LINE && !is_too_long) {
			reader->lines++;
			count_bad_line(reader, "it is longer than 1 MiB");
			is_too_long = true;
		}
		buffer_consume(&text, is_too_long ? text.size : (size_t)(at - text.bytes));
	}
}

static int judge_log(struct reader *reader, const char *name, struct error *err)
{
	const struct log_selection *selection = reader->suggestion->selection;
	bool is_chosen = selection->id || selection->pod;

	if (reader->good_lines == 0)
		return refuse(err, "%s is not an audit log: %s", name,
			      reader->bad_lines ? reader->first_problem.message : "it is empty");
	if (reader->bad_lines)
		warning("%s: %s; left out such lines: %zu", name, reader->first_problem.message,
			reader->bad_lines);
	if (reader->starts == 0)
		return refuse(err, "%s does not show the start of any %scontainer", name,
			      is_chosen ? "such " : "");
	if (reader->starts == reader->unconfined_starts)
		return refuse(err,
			      "%s is of a profile that is not hardened, and so shows no needs; "
			      "run with {\"enforce\": false, \"audit\": FILE}",
			      name);
	if (reader->starts > 1 && !is_chosen)
		warning("this is one profile for %zu containers; choose with --id or --pod",
			reader->starts);
	if (reader->unconfined_starts)
		warning("it leaves out those whose profile was not hardened");
	if (reader->dry_starts + reader->unconfined_starts < reader->starts)
		warning("a run under an enforced profile shows nothing after its first failure; "
			"for all of it, run with \"enforce\": false");
	return 0;
}

int suggestion_read_log(struct suggestion *suggestion, const char *name, int fd, struct error *err)
{
	struct reader reader = {suggestion};
	int result = read_lines(&reader, fd);

	while (reader.runs.count > 0) {
		if (reader.runs.items[0].is_dry)
			caution(&reader,
				"a container has not ended, and a file that it holds open is logged only when it is closed");
		end_run(&reader, &reader.runs.items[0], false);
	}
	return result < 0 ? fail(err, result, "read %s", name) : judge_log(&reader, name, err);
}

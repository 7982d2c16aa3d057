#include "sandbox/session/interpreter.h"

#include <signal.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/program.h"
#include "sandbox/call/level.h"

#define DRIVER_NAME "runcage-driver"
/* The driver's status when its standard error says all that there is to say. */
#define EXIT_EXPLAINED 78
/* For the interpreter's start and the preload, which are the operator's and no call's. */
#define OWN_WORK_WITHIN_MS 300000
#define MAX_FIELD_BYTES (16 << 20)
/* So that a small --max-output leaves an error's type and place readable. */
#define MIN_FIELD_BYTES 1024
#define QUOTED_BYTES 400

static const char *quote(struct arena *arena, const char *text)
{
	return text_printable(arena_alloc(arena, QUOTED_BYTES, 1), QUOTED_BYTES, text ?: "");
}

/* Where Python and R give the cause, after any warnings. */
static const char *last_line(struct arena *arena, const char *text)
{
	char *rest = arena_string(arena, text ?: "");
	const char *last = "";

	for (const char *line; (line = strsep(&rest, "\n"));)
		last = *line ? line : last;
	return last;
}

/* The reply to such a request is empty, or says in words what went wrong. */
static int do_own_work(struct session *session, const struct order *order, const char *what,
		       struct error *err)
{
	struct arena *arena = session->container.arena;
	const struct call_limits limits = {OWN_WORK_WITHIN_MS, .output = 2 * QUOTED_BYTES,
					   .disk = session->settings.limits.disk};
	const struct call call = {.streams = {-1, -1, -1}};
	auto_guest struct guest guest = NO_GUEST;
	struct verdict verdict;
	int outcome = guest_open(&guest, &session->container, limits, err)
			      ?: guest_run(&guest, &call, order, &verdict, err);

	if (outcome < 0)
		return outcome;
	if (outcome == OUTCOME_NO_INTERPRETER)
		return fail_saying(err, -ENOEXEC, "%s: there is no interpreter", what);
	const struct reply_text *reply = &verdict.reply.of[REPLY_RESULT];
	/* That limit is not the operator's. */
	verdict.hit[LIMIT_OUTPUT] = false;
	const char *explanation = verdict_explanation(arena, &verdict);
	const char *said = quote(arena, last_line(arena, verdict.output[1].text));
	if (verdict.status == VERDICT_EXITED && reply->size)
		return refuse(err, "%s: %s", what, quote(arena, reply->bytes));
	if (verdict.status == VERDICT_EXITED && outcome == OUTCOME_READY)
		return 0;
	if (verdict_exit_status(&verdict) == EXIT_EXPLAINED || explanation)
		return refuse(err, "%s: %s", what, explanation ?: said);
	return refuse(err, "%s: the interpreter ended with status %d: %s", what,
		      verdict_exit_status(&verdict), said);
}

static int ask_driver(struct session *session, uint16_t number, const char *verb, const char *code,
		      const char *what, struct error *err)
{
	auto_buffer struct buffer text = {};

	buffer_printf(&text, "%s %d\n%s", verb, MIN_FIELD_BYTES, code);
	return do_own_work(session, &(struct order){REQUEST_CELL, 0, &text, 0, number}, what, err);
}

/* So that any text is one word, and needs no quoting. */
static void add_hex(struct buffer *text, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		buffer_printf(text, "%02x", (unsigned char)bytes[i]);
}

static int start(struct session *session, const struct interpreter *interpreter, struct error *err)
{
	struct arena *arena = session->container.arena;
	const char *kernel = interpreter->kernel, *path;
	const char *preload = interpreter->number ? NULL : session->settings.preload;
	auto_buffer struct buffer text = {};
	const struct order order = {REQUEST_INTERPRETER, 0, &text, 0, interpreter->number};

	/* The name goes between quotes, and may come from a stored file. */
	if (interpreter_check_name("--kernel", kernel, err) < 0 ||
	    companion_find(arena, DRIVER_NAME, &path, err) < 0)
		return err->code;
	int result = read_file_at(AT_FDCWD, path, MAX_TEXT_BYTES, &text);
	if (result < 0)
		return fail(err, result, "read %s", path);
	buffer_printf(&text, "start('%s', '", kernel ?: "");
	add_hex(&text, interpreter->folder, strlen(interpreter->folder ?: ""));
	buffer_add_text(&text, "')\n");
	if (do_own_work(session, &order,
			kernel ? arena_printf(arena, "--kernel %s", kernel) : "start Python",
			err) < 0)
		return err->code;
	return preload ? ask_driver(session, 0, "preload", preload, "--preload", err) : 0;
}

int session_start_interpreter(struct session *session, struct error *err)
{
	return start(session, &(struct interpreter){.kernel = session->settings.kernel}, err);
}

/* A driver of an earlier release takes a verb that it does not know for a preload. */
static int ask_each_driver(struct session *session, const char *verb, const char *what,
			   struct error *err)
{
	const interpreter_list all =
		session_interpreters(session->container.arena, &session->settings);

	for_each(each, all)
		if (ask_driver(session, each->number, verb, "", what, err) < 0 &&
		    err->code != -ENOEXEC)
			return err->code;
	return 0;
}

int session_tidy(struct session *session, struct error *err)
{
	return ask_each_driver(session, "tidy", "free Python's garbage", err);
}

int session_reseed(struct session *session, struct error *err)
{
	return ask_each_driver(session, "reseed", "reseed Python", err);
}

/* In the container's folder while that interpreter is gone, and a caller knows. */
static const char *loss_mark(const struct session *session, uint16_t number)
{
	return number ? arena_printf(session->container.arena, "state-lost-%u", number)
		      : "state-lost";
}

static int run_on(struct session *session, const struct interpreter *interpreter,
		  struct guest *guest, const struct call *call, struct verdict *verdict,
		  struct error *err)
{
	const struct container *container = &session->container;
	const char *mark = loss_mark(session, interpreter->number);
	size_t limit = guest->limits.output ?: MAX_FIELD_BYTES;
	auto_buffer struct buffer text = {};
	const struct order order = {REQUEST_CELL, TRACKS_CHANGES, &text,
				    MIN(MAX(limit, MIN_FIELD_BYTES), MAX_FIELD_BYTES),
				    interpreter->number};
	bool is_plain =
		!call->is_detailed && (interpreter->number || session->settings.takes_wishes);
	bool was_lost = false;
	struct error failure;

	buffer_printf(&text, "cell %zu%s", order.field_limit, is_plain ? " plain" : "");
	for (size_t i = 0; i < call->variables.count; i++) {
		buffer_add_text(&text, i < call->lasting_variables ? " keep=" : " set=");
		add_hex(&text, call->variables.items[i], strlen(call->variables.items[i]));
	}
	buffer_printf(&text, "\n%s", call->code);
	int outcome = guest_run(guest, call, &order, verdict, err);
	if (outcome == OUTCOME_NO_INTERPRETER) {
		was_lost = unlinkat(container->dir, mark, 0) < 0;
		int started = start(session, interpreter, &failure);
		outcome = guest_run(guest, call, &order, verdict, err);
		if (started < 0 && outcome == OUTCOME_NO_INTERPRETER)
			return fail_saying(err, started, "%s", failure.message);
		/* A preload can need files that are gone by now, and the cell may not. */
		if (started < 0)
			warning("%s", failure.message);
	}
	if (outcome == OUTCOME_NO_INTERPRETER)
		return fail_saying(err, -ESRCH, "session %s has no interpreter", container->id);
	verdict->state_lost = was_lost || outcome == OUTCOME_ENDED;
	if (outcome == OUTCOME_ENDED)
		replace_file_at(container->dir, mark, "", 0, 0600);
	else if (verdict->status == VERDICT_EXITED)
		verdict->exit_code = verdict->reply.of[REPLY_ERROR_TYPE].bytes != NULL;
	else if (!verdict->interrupted)
		verdict->signal = SIGINT;
	return outcome < 0 ? outcome : 0;
}

int session_run_cell(struct session *session, struct guest *guest, const struct call *call,
		     struct verdict *verdict, struct error *err)
{
	const char *name = interpreter_name_for(&session->settings, call);
	struct interpreter interpreter;

	if (!text_is(name, DEFAULT_INTERPRETER) &&
	    guest_require(guest, LEVEL_INTERPRETERS,
			  call->interpreter ? "--interpreter" : "--kernel", err) < 0)
		return err->code;
	auto_unlock int turn = interpreter_lock(session, name, err);
	int is_new = turn < 0 ? turn : interpreter_enlist(session, name, call, &interpreter, err);
	if (is_new < 0)
		return is_new;
	if (is_new)
		unlinkat(session->container.dir, loss_mark(session, interpreter.number), 0);
	if (is_new && start(session, &interpreter, err) < 0) {
		interpreter_delist(session, name, &(struct error){});
		return err->code;
	}
	return run_on(session, &interpreter, guest, call, verdict, err);
}

static int end_in_guest(struct session *session, const char *name, struct error *err)
{
	struct container *container = &session->container;
	auto_guest struct guest guest = NO_GUEST;

	if (guest_open(&guest, container, session->settings.limits, err) < 0 ||
	    guest_require(&guest, LEVEL_INTERPRETERS, "reset", err) < 0 ||
	    session_settings_read(container, &session->settings, err) < 0)
		return err->code;
	const interpreter_list all = session_interpreters(container->arena, &session->settings);
	for_each(each, all) {
		const struct order order = {REQUEST_INTERPRETER, .interpreter = each->number};
		if (!text_is(each->name, name))
			continue;
		replace_file_at(container->dir, loss_mark(session, each->number), "", 0, 0600);
		int result = do_own_work(session, &order, "reset", err);
		return result == -ENOEXEC ? 0 : result;
	}
	return fail_saying(err, -ENOENT, "session %s has no interpreter %s", container->id, name);
}

int session_reset_interpreter(struct session *session, const char *name, struct error *err)
{
	if (end_in_guest(session, name, err) < 0)
		return err->code;
	if (text_is(name, DEFAULT_INTERPRETER))
		return 0;
	/* Again, since a cell that had been waiting may have started it anew. */
	auto_unlock int turn = interpreter_lock(session, name, err);
	return turn < 0 ? turn
			: end_in_guest(session, name, err) ?: interpreter_delist(session, name, err);
}

/* A session's Python interpreter, from outside. driver.py is its other side. */
#include <signal.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/file.h"
#include "sandbox/session/session.h"

/* In the container's folder while there is no interpreter, and a caller has been told so. */
#define LOSS_TOLD "state-lost"
/* For the interpreter's start and the preload, which are the operator's and no call's. */
#define OWN_WORK_WITHIN_MS 300000
#define MAX_FIELD_BYTES (16 << 20)
/* So that a small --max-output leaves an error's type and place readable. */
#define MIN_FIELD_BYTES 1024
#define QUOTED_BYTES 400

static const unsigned char driver[] = {
#include "sandbox/session/driver_bytes.h"
};

static const char *quote(struct arena *arena, const char *text)
{
	return text_printable(arena_alloc(arena, QUOTED_BYTES, 1), QUOTED_BYTES, text ?: "");
}

/* The reply to such a request is empty, or says in words what went wrong. */
static int do_own_work(struct session *session, enum request_kind kind, const struct buffer *text,
		       const char *what, struct error *err)
{
	struct arena *arena = session->container.arena;
	const struct call_limits limits = {OWN_WORK_WITHIN_MS, .output = QUOTED_BYTES,
					   .disk = session->settings.limits.disk};
	const struct call call = {.streams = {-1, -1, -1}};
	auto_guest struct guest guest = NO_GUEST;
	struct verdict verdict;
	int outcome =
		guest_open(&guest, &session->container, limits, err)
			?: guest_run(&guest, &call, &(struct order){kind, 0, text}, &verdict, err);

	if (outcome < 0)
		return outcome;
	if (outcome == OUTCOME_NO_INTERPRETER)
		return fail_saying(err, -ENOEXEC, "%s: there is no interpreter", what);
	const struct reply_text *reply = &verdict.reply.of[REPLY_RESULT];
	const char *explanation = verdict_explanation(arena, &verdict);
	if (verdict.status == VERDICT_EXITED && reply->size)
		return refuse(err, "%s: %s", what, quote(arena, reply->bytes));
	if (verdict.status == VERDICT_EXITED && outcome == OUTCOME_READY)
		return 0;
	if (explanation)
		return refuse(err, "%s: %s", what, explanation);
	return refuse(err, "%s: the interpreter ended with status %d: %s", what,
		      verdict_exit_status(&verdict), quote(arena, verdict.output[1].text));
}

static int ask_driver(struct session *session, const char *verb, const char *code, const char *what,
		      struct error *err)
{
	auto_buffer struct buffer text = {};

	buffer_printf(&text, "%s %d\n%s", verb, MIN_FIELD_BYTES, code);
	return do_own_work(session, REQUEST_CELL, &text, what, err);
}

int session_start_interpreter(struct session *session, struct error *err)
{
	const struct buffer text = {(char *)driver, sizeof(driver)};
	const char *preload = session->settings.preload;

	if (do_own_work(session, REQUEST_INTERPRETER, &text, "start Python", err) < 0)
		return err->code;
	return preload ? ask_driver(session, "preload", preload, "--preload", err) : 0;
}

/* A driver of an earlier release takes a verb that it does not know for a preload. */
static int ask_any_driver(struct session *session, const char *verb, const char *what,
			  struct error *err)
{
	int result = session->settings.python ? ask_driver(session, verb, "", what, err) : 0;

	return result == -ENOEXEC ? 0 : result;
}

int session_tidy(struct session *session, struct error *err)
{
	return ask_any_driver(session, "tidy", "free Python's garbage", err);
}

int session_reseed(struct session *session, struct error *err)
{
	return ask_any_driver(session, "reseed", "reseed Python", err);
}

int session_run_cell(struct session *session, struct guest *guest, const struct call *call,
		     struct verdict *verdict, struct error *err)
{
	const struct container *container = &session->container;
	size_t limit = guest->limits.output ?: MAX_FIELD_BYTES;
	auto_buffer struct buffer text = {};
	const struct order order = {REQUEST_CELL, TRACKS_CHANGES, &text,
				    MIN(MAX(limit, MIN_FIELD_BYTES), MAX_FIELD_BYTES)};
	bool was_lost = false;

	if (!session->settings.python)
		return refuse(err, "session %s was opened without --python", container->id);
	auto_close int turn = open_at(container->dir, SESSION_FILE, O_RDONLY);
	if (turn < 0 || TEMP_FAILURE_RETRY(flock(turn, LOCK_EX)) < 0)
		return fail(err, -errno, "wait for the interpreter of session %s", container->id);
	buffer_printf(&text, "cell %zu\n%s", order.field_limit, call->code);
	int outcome = guest_run(guest, call, &order, verdict, err);
	if (outcome == OUTCOME_NO_INTERPRETER) {
		was_lost = unlinkat(container->dir, LOSS_TOLD, 0) < 0;
		/* A preload can need files that are gone by now, and is not the session's only use.
		 */
		if (session_start_interpreter(session, err) < 0)
			warning("%s", err->message);
		outcome = guest_run(guest, call, &order, verdict, err);
	}
	/* A worker of another thread may hold a copy for a moment, so closing is not enough. */
	flock(turn, LOCK_UN);
	if (outcome == OUTCOME_NO_INTERPRETER)
		return fail_saying(err, -ESRCH, "session %s has no interpreter", container->id);
	verdict->state_lost = was_lost || outcome == OUTCOME_ENDED;
	if (outcome == OUTCOME_ENDED)
		replace_file_at(container->dir, LOSS_TOLD, "", 0, 0600);
	else if (verdict->status == VERDICT_EXITED)
		verdict->exit_code = verdict->reply.of[REPLY_ERROR_TYPE].bytes != NULL;
	else if (!verdict->interrupted)
		verdict->signal = SIGINT;
	return outcome < 0 ? outcome : 0;
}

#include "sandbox/session/eval.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/file.h"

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

static size_t field_limit(const struct exchange *exchange)
{
	return MIN(MAX(exchange->limits.output ?: MAX_FIELD_BYTES, MIN_FIELD_BYTES),
		   MAX_FIELD_BYTES);
}

/* Returns an enum session_answer. `written` gets the reply's bytes, unless they are too many. */
static int ask_driver(struct exchange *exchange, const char *verb, const char *code,
		      struct reply_text *written, struct error *err)
{
	struct arena *arena = exchange->session->container.arena;
	auto_close int file = or_errno(memfd_create("runcage-reply", MFD_CLOEXEC));
	auto_buffer struct buffer text = {}, bytes = {};

	*written = (struct reply_text){};
	if (file < 0)
		return fail(err, file, "make a file for the reply");
	buffer_printf(&text, "%s %zu\n%s", verb, field_limit(exchange), code);
	const struct exchange_request request = {REQUEST_EVAL, &text, SESSION_INTERPRETER, file};
	int answer = exchange_run(exchange, &request, err);
	if (answer == ANSWER_DONE && lseek(file, 0, SEEK_SET) == 0 &&
	    read_all(file, reply_max_bytes(field_limit(exchange)), &bytes) == 0)
		*written = (struct reply_text){arena_copy(arena, buffer_text(&bytes), bytes.size),
					       bytes.size};
	return answer;
}

static struct exchange own_exchange(const struct session *session)
{
	const struct call_options options = {
		{true, OWN_WORK_WITHIN_MS}, {true, 0}, {true, QUOTED_BYTES}, .json = true};
	struct exchange exchange = exchange_for(session, &options);

	exchange.lists_files = false;
	return exchange;
}

static const char *quote(struct arena *arena, const char *bytes, size_t size)
{
	return text_printable(arena_alloc(arena, QUOTED_BYTES, 1), QUOTED_BYTES,
			      arena_copy(arena, bytes ?: "", size));
}

/* Such a reply is not parsed: it is empty, or says in words what went wrong. */
static int judge_own_work(const struct exchange *exchange, int answer,
			  const struct reply_text *reply, const char *what, struct error *err)
{
	struct arena *arena = exchange->session->container.arena;
	const struct verdict *verdict = &exchange->verdict;
	const char *explanation = verdict_explanation(arena, verdict);

	if (answer < 0)
		return answer;
	if (answer == ANSWER_DONE && !reply->size && verdict->status == VERDICT_EXITED)
		return 0;
	if (reply->size && verdict->status == VERDICT_EXITED)
		return refuse(err, "%s: %s", what, quote(arena, reply->bytes, reply->size));
	if (explanation)
		return refuse(err, "%s: %s", what, explanation);
	return refuse(err, "%s: the interpreter ended with status %d: %s", what,
		      verdict_exit_status(verdict),
		      quote(arena, verdict->output[1].text, verdict->output[1].size));
}

int session_start_interpreter(const struct session *session, struct error *err)
{
	const struct buffer text = {(char *)driver, sizeof(driver)};
	const struct exchange_request request = {REQUEST_START, &text, SESSION_INTERPRETER};
	const char *preload = session->settings.preload;
	auto_exchange struct exchange exchange = own_exchange(session);
	struct reply_text reply = {};
	int answer = exchange_run(&exchange, &request, err);

	if (judge_own_work(&exchange, answer, &reply, "start Python", err) < 0)
		return err->code;
	if (!preload)
		return 0;
	answer = ask_driver(&exchange, "preload", preload, &reply, err);
	return judge_own_work(&exchange, answer, &reply, "--preload", err);
}

int session_reseed(const struct session *session, struct error *err)
{
	auto_exchange struct exchange exchange = own_exchange(session);
	struct reply_text reply;

	if (!session->settings.python)
		return 0;
	int answer = ask_driver(&exchange, "reseed", "", &reply, err);
	return answer == ANSWER_NO_INTERPRETER
		       ? 0
		       : judge_own_work(&exchange, answer, &reply, "reseed Python", err);
}

/* A preload can depend on files that are gone by now, and the session is of use without it. */
static void restart(const struct session *session, struct cell *cell, struct error *err)
{
	cell->state_lost = unlinkat(session->container.dir, LOSS_TOLD, 0) < 0;
	if (session_start_interpreter(session, err) < 0)
		warning("%s", err->message);
}

int session_eval(struct exchange *exchange, const char *code, struct cell *cell, struct error *err)
{
	const struct session *session = exchange->session;
	const struct container *container = &session->container;
	struct verdict *verdict = &exchange->verdict;

	*cell = (struct cell){};
	if (!session->settings.python)
		return refuse(err, "session %s was opened without --python", container->id);
	auto_close int turn = open_at(container->dir, SESSION_FILE, O_RDONLY);
	if (turn < 0 || TEMP_FAILURE_RETRY(flock(turn, LOCK_EX)) < 0)
		return fail(err, -errno, "wait for the interpreter of session %s", container->id);

	int answer = ask_driver(exchange, "cell", code, &cell->written, err);
	if (answer == ANSWER_NO_INTERPRETER) {
		restart(session, cell, err);
		answer = ask_driver(exchange, "cell", code, &cell->written, err);
	}
	if (answer == ANSWER_NO_INTERPRETER)
		return fail_saying(err, -ESRCH, "session %s has no interpreter", container->id);
	if (answer == ANSWER_ENDED) {
		auto_close int mark = open_at(container->dir, LOSS_TOLD, O_WRONLY | O_CREAT);
		cell->state_lost = true;
	} else if (verdict->status != VERDICT_EXITED && !verdict->interrupted) {
		verdict->signal = SIGINT;
	}
	cell->has_reply = answer == ANSWER_DONE;
	return answer < 0 ? answer : 0;
}

void cell_read_reply(struct cell *cell, struct exchange *exchange)
{
	static const char *const stand_in[REPLY_FIELDS] = {
		NULL, "SessionError", "the interpreter's reply could not be read",
		"SessionError: the interpreter's reply could not be read\n"};
	struct reply_text *fields = cell->reply.of;

	if (!cell->has_reply)
		return;
	if (!reply_parse(cell->written.bytes, cell->written.size, field_limit(exchange),
			 &cell->reply))
		for (int field = REPLY_ERROR_TYPE; field < REPLY_FIELDS; field++)
			fields[field] =
				(struct reply_text){stand_in[field], strlen(stand_in[field])};
	exchange->verdict.exit_code = fields[REPLY_ERROR_TYPE].bytes != NULL;
}

static void add_field(struct arena *arena, struct json *parent, const char *key,
		      const struct reply_text *text)
{
	if (text->bytes)
		json_add_bytes(arena, parent, key, text->bytes, text->size);
	else
		json_add(arena, parent, key, JSON_NULL);
}

struct json *cell_to_json(struct arena *arena, const struct verdict *verdict,
			  const struct cell *cell)
{
	const struct reply_text *fields = cell->reply.of;
	struct json *root = verdict_to_json(arena, verdict);
	bool failed = fields[REPLY_ERROR_TYPE].bytes != NULL;

	add_field(arena, root, "result", &fields[REPLY_RESULT]);
	struct json *error = json_add(arena, root, "error", failed ? JSON_OBJECT : JSON_NULL);
	if (failed) {
		add_field(arena, error, "type", &fields[REPLY_ERROR_TYPE]);
		add_field(arena, error, "message", &fields[REPLY_ERROR_MESSAGE]);
		add_field(arena, error, "traceback", &fields[REPLY_TRACEBACK]);
	}
	json_add_bool(arena, root, "state_lost", cell->state_lost);
	return root;
}

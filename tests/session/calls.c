/*
 * calls ROOT SESSION ISOLATION: makes calls from several threads at once, as a server would, and
 * checks that they leave the process's signals, standard streams and user alone.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#include "sandbox/run.h"
#include "sandbox/session/session.h"

#define THREADS 4
#define ROUNDS 8

static struct session_address address;
static const char *isolation;

static int cancel(struct call_control *control, struct terminal_size *size)
{
	(void)control, (void)size;
	return SIGUSR1;
}

static int expect(const char *text, const char *wanted, struct error *err)
{
	return text_is(text, wanted) ? 0 : refuse(err, "\"%s\" in place of %s", text ?: "", wanted);
}

static int run_one_shot(struct arena *arena, const struct call *call, struct verdict *verdict,
			struct error *err)
{
	const struct sandbox_options options = {.isolation = isolation};
	const struct sandbox_request request = {{address.root}, "untrusted", &options};

	return sandbox_run(arena, &request, call, verdict, err);
}

/* The command's output is what cancels it. */
static int run_cancelled(struct arena *arena, struct error *err)
{
	const char *words[] = {"sh", "-c", "echo; sleep 1000"};
	struct verdict verdict;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail(err, -errno, "make a pipe");
	auto_close int readable = ends[0], writable = ends[1];
	struct call_control control = {readable, cancel};
	const struct call call = {
		{words, 3}, .streams = {-1, writable, writable}, .control = &control};
	if (session_call(arena, &address, &call, &verdict, err) < 0)
		return err->code;
	return verdict.signal == SIGUSR1 ? 0 : refuse(err, "the call was not cancelled");
}

static int call_each_way(int round, struct error *err)
{
	auto_arena struct arena arena = {};
	const char *word = arena_printf(&arena, "%d%d", gettid(), round);
	const char *words[] = {"printf", word};
	const char *code =
		arena_printf(&arena, "vars().setdefault('seen', []).append(1); %s", word);
	const struct call command = {{words, 2}, .streams = {-1, -1, -1}};
	const struct call cell = {.code = code, .is_detailed = true, .streams = {-1, -1, -1}};
	struct verdict verdict = {};

	if (session_call(&arena, &address, &command, &verdict, err) < 0 ||
	    expect(verdict.output[0].text, word, err) < 0 ||
	    session_call(&arena, &address, &cell, &verdict, err) < 0 ||
	    expect(verdict.reply.of[REPLY_RESULT].bytes, word, err) < 0)
		return err->code;
	if (round % 4)
		return 0;
	return run_cancelled(&arena, err)
		       ?: run_one_shot(&arena, &command, &verdict, err)
		       ?: expect(verdict.output[0].text, word, err);
}

static void *serve(void *err)
{
	sigset_t blocked;

	for (int round = 0; round < ROUNDS; round++)
		if (call_each_way(round, err) < 0)
			return err;
	sigemptyset(&blocked);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	if (sigisemptyset(&blocked))
		return NULL;
	(void)refuse(err, "a signal was left blocked");
	return err;
}

int main(int argc, char **argv)
{
	static struct error errors[THREADS];
	pthread_t threads[THREADS];
	int failures = 0;

	if (argc != 4)
		return 2;
	address = (struct session_address){argv[1], argv[2]};
	isolation = argv[3];
	process_reset_signals();
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, serve, &errors[i]);
	for (int i = 0; i < THREADS; i++) {
		void *failure;
		pthread_join(threads[i], &failure);
		if (failure)
			failures += fprintf(stderr, "%s\n", errors[i].message) > 0;
	}
	for (int signal = 1; signal <= SIGSYS; signal++) {
		struct sigaction action;
		if (sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
			failures += fprintf(stderr, "signal %d has a handler\n", signal) > 0;
	}
	for (int fd = 0; fd < 3; fd++)
		failures += (fcntl(fd, F_GETFL) & O_NONBLOCK) != 0;
	return failures + (geteuid() != 0);
}

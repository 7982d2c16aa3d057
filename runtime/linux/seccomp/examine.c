#include "runtime/linux/seccomp/examine.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/worker.h"
#include "runtime/linux/seccomp/filter.h"

/* The child may be under a container's limit on CPU. */
#define PATIENCE_MS 30000

struct examination {
	examiner *judge;
	char *text;
	const void *context;
};

static void give_verdict(void *context, int parent)
{
	const struct examination *examination = context;
	struct error verdict = {};

	if (process_close_others(0, &parent, 1) < 0 || confine(NULL, 0, &verdict) < 0)
		return;
	verdict.code = examination->judge(examination->text, examination->context, &verdict);
	send(parent, &verdict, sizeof(verdict), MSG_NOSIGNAL);
}

int examine_confined(examiner *judge, const struct buffer *text, const void *context,
		     struct error *err)
{
	struct examination examination = {judge, text->bytes, context};
	auto_worker struct worker worker = NO_WORKER;
	struct error verdict;

	if (text->size == 0)
		return 0;
	if (worker_start(&(struct job){give_verdict, &examination}, &worker, err) < 0)
		return err->code;
	int result = wait_readable(worker.socket, clock_now_ms() + PATIENCE_MS);
	if (result == 0 && recv(worker.socket, &verdict, sizeof(verdict), 0) != sizeof(verdict))
		result = -EPROTO;
	if (result < 0)
		return fail(err, result, "have text read without privileges");
	verdict.message[sizeof(verdict.message) - 1] = '\0';
	return verdict.code ? fail_saying(err, verdict.code, "%s", verdict.message) : 0;
}

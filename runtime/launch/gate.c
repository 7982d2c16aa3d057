#include "runtime/launch/gate.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "runtime/launch/channel.h"

#define GO "start.fifo"
#define GO_DRAFT "start.fifo.new"
#define REPORT "report.fifo"

/* Open for both, so that it neither blocks now nor ever reads an end of file. */
static int make_fifo(int dir, const char *name)
{
	return mkfifoat(dir, name, 0600) < 0 ? or_errno(-1) : open_at(dir, name, O_RDWR);
}

int gate_make(int dir, struct gate *gate, struct error *err)
{
	gate->go = make_fifo(dir, GO_DRAFT);
	gate->report = gate->go < 0 ? gate->go : make_fifo(dir, REPORT);
	return gate->report < 0 ? fail(err, gate->report, "make the container's start FIFO") : 0;
}

int gate_publish(int dir, struct error *err)
{
	if (renameat(dir, GO_DRAFT, dir, GO) < 0)
		return fail(err, -errno, "name the container's start FIFO");
	return 0;
}

void gate_close(struct gate *gate)
{
	close_fd(&gate->go);
	close_fd(&gate->report);
}

enum gate_state gate_state(int dir)
{
	if (faccessat(dir, GO_DRAFT, F_OK, 0) == 0)
		return GATE_BEING_MADE;
	auto_close int go = open_at(dir, GO, O_WRONLY | O_NONBLOCK);
	return go >= 0 ? GATE_WAITING : GATE_PASSED;
}

int gate_wait(const struct gate *gate, struct error *err)
{
	char byte;

	if (TEMP_FAILURE_RETRY(read(gate->go, &byte, 1)) != 1)
		return fail(err, -errno, "wait for the start");
	return 0;
}

int gate_open(int dir, int hooked_init, struct error *err)
{
	auto_close int report = open_at(dir, REPORT, O_RDONLY | O_NONBLOCK);
	/* Open for reading too, so that an init that has just died means no SIGPIPE. */
	auto_close int go = report < 0 ? report : open_at(dir, GO, O_RDWR);
	struct message message;

	int result = go < 0 ? go : write_all(go, "", 1);
	close_fd(&go);
	if (result == 0)
		result = or_errno(fcntl(report, F_SETFL, 0));
	if (result < 0)
		return fail(err, result, "start the container");
	if (hooked_init >= 0 && process_wait_interruptibly(report, hooked_init) == -ECANCELED)
		return fail_saying(err, -ECANCELED, "start the container: interrupted");
	result = channel_read(report, &message, err);
	/* The kernel closes the init's ends in any order, and the next caller must see it run. */
	unlinkat(dir, GO, 0);
	return result == -EPIPE ? 0 : result;
}

/* See sandbox/image/pull.h. */
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/number.h"
#include "base/process.h"
#include "runtime/linux/credentials.h"
#include "runtime/linux/own_ids.h"
#include "sandbox/image/pull.h"
#include "sandbox/image/puller/puller.h"

static int unpack_layers(struct pull *pull, struct error *err)
{
	for_each(layer, pull->layers)
		if (layer->is_new && layer_unpack(pull, layer, err) < 0)
			return fail_within(err, "layer %td", layer - pull->layers.items + 1);
	return 0;
}

static int run(struct pull *pull, bool only_if_missing, struct error *err)
{
	struct name_record found;

	/* What a killed pull has left may be what fills the disk. */
	catalog_collect(&pull->catalog, err);
	if (draft_claim(pull, err) < 0)
		return err->code;
	if (only_if_missing && catalog_find_name(&pull->catalog, pull->name, &found, err) == 0)
		return 0;
	if (!caller_is_host_root())
		id_maps_of_caller(pull->arena, &pull->content.uids, &pull->content.gids);
	return pull_check_room(pull, err)
		       ?: jail_make_namespace(pull, err)
		       ?: download(pull, err)
		       ?: manifest_read(pull, err)
		       ?: draft_find_layers(pull, err)
		       ?: unpack_layers(pull, err)
		       ?: accounts_copy(pull, err)
		       ?: draft_commit(pull, err);
}

/* Those that end the caller's whole process group let it clean up. */
static int hold_signals(void)
{
	sigset_t held;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&held);
	sigaddset(&held, SIGINT);
	sigaddset(&held, SIGTERM);
	sigprocmask(SIG_BLOCK, &held, NULL);
	return process_watch_interrupts();
}

int main(int argc, char **argv)
{
	auto_arena struct arena arena = {};
	struct pull pull = {&arena, NO_CATALOG, .draft = -1, .user_namespace = -1};
	struct error outcome = {}, ignored;
	uint64_t stall_ms;

	if (argc != 5 || parse_unsigned(argv[3], INT64_MAX, &stall_ms) < 0) {
		fprintf(stderr, PULLER " is started by `runcage image pull`\n");
		return 2;
	}
	pull.source = argv[1];
	pull.name = argv[2];
	pull.stall_ms = (int64_t)stall_ms;
	pull.interrupts = hold_signals();
	umask(077);
	process_raise_file_limit();

	outcome.code = catalog_open(&arena, true, &pull.catalog, &outcome)
			       ?: run(&pull, text_is(argv[4], "missing"), &outcome);
	if (pull.draft >= 0) {
		catalog_remove(&pull.catalog, pull.draft_path, &ignored);
		close_fd(&pull.draft);
		catalog_collect(&pull.catalog, &ignored);
	}
	send(PULLER_SOCKET, &outcome, sizeof(outcome), MSG_NOSIGNAL);
	return outcome.code < 0;
}

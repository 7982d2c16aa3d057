/* Has skopeo copy the image into the draft, as a manifest and files named by their digests. */
#include <inttypes.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/program.h"
#include "runtime/linux/credentials.h"
#include "sandbox/image/puller/puller.h"
#include "sandbox/image/reference.h"

#define KEPT_OUTPUT 4096
/* That of an OCI archive, which skopeo unpacks there. */
#define SCRATCH "scratch"
#define SCRATCH_DEPTH 5
#define NOT_TAR "it is cut short, or is no tar archive"

static uint64_t bytes_in(int dir, const char *name, int depth)
{
	auto_closedir DIR *listing = depth > 0 ? open_listing(dir, name) : NULL;
	struct stat about;
	uint64_t total = 0;

	if (!listing)
		return fstatat(dir, name, &about, AT_SYMLINK_NOFOLLOW) == 0 ? about.st_size : 0;
	for (struct dirent *entry; (entry = next_entry(listing));)
		total += bytes_in(dirfd(listing), entry->d_name, depth - 1);
	return total;
}

/* It needs root's id for root's logins, and may be given a file of any user's. */
static int drop_capabilities(void)
{
	for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
		if (capability != CAP_DAC_READ_SEARCH && prctl(PR_CAPBSET_DROP, capability) < 0)
			return or_errno(-1);
	const uint64_t kept = credentials_grantable() & 1ULL << CAP_DAC_READ_SEARCH;
	return credentials_set_capabilities(
		       &(struct capability_sets){.effective = kept, .permitted = kept})
		       ?: or_errno(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

static _Noreturn void become_skopeo(const struct pull *pull, const char *path, pid_t parent,
				    int output)
{
	struct arena *arena = pull->arena;
	const char *draft = arena_printf(arena, "%s/%s", pull->catalog.path, pull->draft_path);
	string_list args = split_words(arena, "skopeo copy --quiet --remove-signatures");
	/* Podman's store has to be mounted to be read. */
	bool needs_none = caller_is_host_root() && !text_after(pull->source, "containers-storage:");

	*array_push(arena, &args) = arena_printf(arena, "--tmpdir=%s/" SCRATCH, draft);
	if (reference_is_on_loopback(arena, pull->source))
		*array_push(arena, &args) = "--src-tls-verify=false";
	*array_push(arena, &args) = pull->source;
	*array_push(arena, &args) = arena_printf(arena, "dir:%s/" DOWNLOAD, draft);
	process_reset_signals();
	if (process_set_streams((int[]){-1, output, output}) == 0 &&
	    process_close_others(3, NULL, 0) == 0 && (!needs_none || drop_capabilities() == 0) &&
	    prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
		execv(path, string_list_vector(arena, &args));
	dprintf(STDERR_FILENO, "%s: %s", path, strerror(errno));
	_exit(127);
}

/* For these, skopeo names a file of its own in the scratch folder, or no cause at all. */
static const char *fault_of_archive(const char *source, const char *message)
{
	static const struct {
		const char *transport, *words, *fault;
	} faults[] = {
		{"oci-archive:", "/index.json: no such file",
		 "it is no OCI archive, as it has no index.json; for what `docker save` wrote, use docker-archive:"},
		{"docker-archive:", "manifest.json: file does not exist",
		 "it is no Docker archive, as it has no manifest.json; for an OCI archive, use oci-archive:"},
		{"oci-archive:", ": is a directory", "it is a folder; for an OCI layout, use oci:"},
		{"oci-archive:", ": unexpected EOF", NOT_TAR},
		{"oci-archive:", ": invalid tar header", NOT_TAR},
	};

	for_each_in_array(known, faults)
		if (text_after(source, known->transport) &&
		    strstr(message, "initializing source") && strstr(message, known->words))
			return known->fault;
	return NULL;
}

/* Its last line is like: time="..." level=fatal msg="reading \"it\": denied" */
static int fail_in_its_words(const char *source, int output, int status, struct error *err)
{
	char text[KEPT_OUTPUT + 1] = "";
	off_t size = lseek(output, 0, SEEK_END);
	ssize_t end = pread(output, text, KEPT_OUTPUT, MAX(size - KEPT_OUTPUT, 0));

	while (end > 0 && text[end - 1] == '\n')
		text[--end] = '\0';
	char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
	char *from = strstr(line, " msg=\""), *to = line;
	if (from) {
		for (from = strchr(from, '"') + 1; *from && *from != '"'; from++) {
			bool is_escaped = *from == '\\' && from[1] && strchr("\"\\n", from[1]);
			from += is_escaped;
			*to++ = is_escaped && *from == 'n' ? ' ' : *from;
		}
		while (to > line && to[-1] == ' ')
			to--;
		*to = '\0';
	}
	if (!*line || status > 128)
		return fail_saying(err, -ECHILD, "skopeo ended with status %d", status);
	const char *fault = fault_of_archive(source, line);
	if (fault)
		return fail_saying(err, -EBADMSG, "%s", fault);
	return fail_saying(err, -ECHILD, "skopeo: %s", line);
}

static int follow(struct pull *pull, int skopeo, struct error *err)
{
	uint64_t before = UINT64_MAX;
	int ended;

	do {
		uint64_t bytes = bytes_in(pull->draft, DOWNLOAD, 1);
		uint64_t all = bytes + bytes_in(pull->draft, SCRATCH, SCRATCH_DEPTH);
		if (all != before)
			pull_report_progress(pull, "Downloading: %" PRIu64 " MiB", bytes >> 20);
		before = all;
	} while ((ended = pull_poll(pull, skopeo, POLLIN, err)) == 0);
	return MIN(ended, 0);
}

int download(struct pull *pull, struct error *err)
{
	const char *path = program_find(pull->arena, "skopeo");
	auto_close int output = or_errno(memfd_create("output", MFD_CLOEXEC));
	auto_dismiss int skopeo = -1;

	if (!path)
		return fail_saying(err, -ENOEXEC, "skopeo is missing; install the package skopeo");
	if (output < 0 || mkdirat(pull->draft, SCRATCH, 0700) < 0)
		return fail(err, -errno, "make room for skopeo in %s", pull->catalog.path);
	pid_t parent = getpid(), pid = process_clone(0, -1, &skopeo);
	if (pid < 0)
		return fail(err, pid, "start skopeo");
	if (pid == 0)
		become_skopeo(pull, path, parent, output);
	if (follow(pull, skopeo, err) < 0)
		return err->code;
	int status = process_reap(skopeo);
	if (status != 0)
		return fail_in_its_words(pull->source, output, status, err);
	pull->allowance = FREE_ALLOWANCE + ALLOWANCE_FACTOR * bytes_in(pull->draft, DOWNLOAD, 1);
	return catalog_remove(&pull->catalog,
			      arena_printf(pull->arena, "%s/" SCRATCH, pull->draft_path), err);
}

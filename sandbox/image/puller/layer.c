/*
 * Unpacks one layer:  blob -> decompressing worker -> this process -> unpacking worker
 *
 * The digest is taken in the middle. So even a worker that a layer has subverted cannot store files
 * under the key of another layer, for other images to share.
 */
#include <archive.h>
#include <iconv.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "sandbox/image/puller/puller.h"

#define CHUNK_SIZE (256 << 10)
#define PIPE_SIZE (1 << 20)

static char chunk[CHUNK_SIZE];

static la_ssize_t read_blob(struct archive *archive, void *blob, const void **bytes)
{
	static char compressed[CHUNK_SIZE];
	ssize_t count = read(*(int *)blob, compressed, sizeof(compressed));

	if (count < 0)
		archive_set_error(archive, errno, "%s", strerror(errno));
	*bytes = compressed;
	return count;
}

static int decompress(const void *context, struct outcome *outcome)
{
	const struct fd_list *ends = context;
	struct archive *archive = archive_read_new();
	int blob = ends->fds[0], output = ends->fds[1];
	struct error *err = &outcome->err;
	struct archive_entry *entry;
	la_ssize_t count = -1;

	if (jail_enter_empty(err) < 0)
		return err->code;
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	int status = archive_read_open(archive, &blob, NULL, read_blob, NULL)
			     ?: archive_read_next_header(archive, &entry);
	if (status == ARCHIVE_EOF)
		return 0;
	while (status == ARCHIVE_OK && (count = archive_read_data(archive, chunk, CHUNK_SIZE)) > 0)
		if (write_all(output, chunk, count) < 0)
			return fail(err, -errno, "pass it on");
	if (count < 0)
		return fail_saying(err, -EBADMSG, "it is damaged: %s",
				   archive_error_string(archive) ?: "it ends early");
	return 0;
}

static int unpack(const void *context, struct outcome *outcome)
{
	return entries_apply(context, &outcome->size, &outcome->err);
}

/* `ends[ours]` does not block. */
static int make_pipe(int ours, struct fd_list *ends, struct error *err)
{
	if (pipe2(ends->fds, O_CLOEXEC) < 0)
		return fail(err, -errno, "make a pipe");
	ends->count = 2;
	fcntl(ends->fds[ours], F_SETPIPE_SZ, PIPE_SIZE);
	fcntl(ends->fds[ours], F_SETFL, O_NONBLOCK);
	return 0;
}

/* Returns a pipe that has the tar archive. */
static int start_decompressing(const struct pull *pull, const struct layer *layer,
			       struct worker *worker, struct error *err)
{
	const char *path = arena_printf(pull->arena, DOWNLOAD "/%s", layer->blob);
	auto_close int blob = open_at(pull->draft, path, O_RDONLY);
	auto_fd_list struct fd_list pipe = {};

	if (blob < 0)
		return fail(err, blob, "open what skopeo wrote");
	if (make_pipe(0, &pipe, err) < 0)
		return err->code;
	const struct fd_list ends = {{blob, pipe.fds[1]}, 2};
	return pull_start_worker(decompress, &ends, ends, worker, err) ?: take_fd(&pipe.fds[0]);
}

/* Returns a pipe that takes the tar archive. */
static int start_unpacking(const struct pull *pull, const struct layer *layer,
			   struct worker *worker, struct error *err)
{
	auto_jail struct jail jail = {.tree = -1};
	auto_fd_list struct fd_list pipe = {};

	if (make_pipe(1, &pipe, err) < 0)
		return err->code;
	const struct unpacking unpacking = {pipe.fds[0], pull->allowance,
					    pull->content.uids.count != 1};
	/* libc reads its settings for these once, and must not take them from the image. */
	iconv_t converter = iconv_open("ASCII", "UTF-8");
	if (converter != (iconv_t)-1) /* NOLINT(performance-no-int-to-ptr) */
		iconv_close(converter);
	tzset();
	return jail_prepare(pull, layer - pull->layers.items, true, &jail, err)
		       ?: jail_start(&jail, unpack, &unpacking, unpacking.input, worker, err)
		       ?: take_fd(&pipe.fds[1]);
}

/* -EPIPE if the reader has ended. */
static int pass_chunk(struct pull *pull, int to, size_t size, struct error *err)
{
	for (size_t done = 0; done < size;) {
		int count = or_errno(write(to, chunk + done, size - done));
		if (count >= 0) {
			done += count;
			pull->waited_ms = 0;
		} else if (count != -EAGAIN) {
			return fail(err, count, "pass it on");
		} else if (pull_wait(pull, to, POLLOUT, err) < 0) {
			return err->code;
		}
	}
	return 0;
}

static int pass_archive(struct pull *pull, const struct layer *layer, int from, int to,
			struct sha256_ctx *hash, struct error *err)
{
	for (uint64_t total = 0;;) {
		pull_report_progress(pull, "Unpacking layer %td of %zu: %" PRIu64 " MiB",
				     layer - pull->layers.items + 1, pull->layers.count,
				     total >> 20);
		if (pull_wait(pull, from, POLLIN, err) < 0)
			return err->code;
		ssize_t count = read(from, chunk, CHUNK_SIZE);
		if (count <= 0)
			return count < 0 ? fail(err, -errno, "read it") : 0;
		total += count;
		if (total > pull->allowance)
			return refuse_bomb(err);
		sha256_update(hash, count, (const uint8_t *)chunk);
		if (pass_chunk(pull, to, count, err) < 0)
			return err->code;
	}
}

int layer_unpack(struct pull *pull, struct layer *layer, struct error *err)
{
	auto_worker struct worker decompressor = NO_WORKER, unpacker = NO_WORKER;
	struct sha256_ctx hash;

	auto_close int from = start_decompressing(pull, layer, &decompressor, err);
	auto_close int to = from < 0 ? from : start_unpacking(pull, layer, &unpacker, err);
	if (to < 0)
		return to;
	sha256_init(&hash);
	int result = pass_archive(pull, layer, from, to, &hash, err);
	if (result == -EPIPE)
		return pull_await_worker(pull, &unpacker, NULL, err) ?: result;
	if (result < 0 || pull_await_worker(pull, &decompressor, NULL, err) < 0)
		return err->code;
	if (!text_is(digest_finish(pull->arena, &hash), layer->diff_id))
		return fail_saying(err, -EBADMSG,
				   "it does not match its digest " DIGEST_PREFIX "%s",
				   layer->diff_id);
	close_fd(&to);
	if (pull_await_worker(pull, &unpacker, &layer->size, err) < 0)
		return err->code;
	pull->allowance -= MIN(layer->size, pull->allowance);
	return 0;
}

/* Reads an extent into a zygote's memory. */
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/checkpoint/preload/parts.h"

/* It stays in the processor's cache. */
#define READ_AT_ONCE (128 << 10)
#define MIN_BYTES_FOR_A_THREAD (32 << 20)
#define MAX_THREADS 8
#define HUGE_PAGE (2 << 20)
/* Linux 6.1's MADV_COLLAPSE. */
#define MAKE_HUGE 25

struct slice {
	const struct source *source;
	/* An address or an offset in the source. */
	uint64_t from;
	char *held;
	size_t size;
	bool is_old, is_exclusive;
	pthread_t thread;
	int result;
};

/*
 * A fork copies a huge page's entry in no time. MADV_HUGEPAGE would stay with the copies, and this
 * way takes only what has a page already.
 */
static void populate(char *start, size_t size)
{
	char *first = (char *)roundup((uintptr_t)start, HUGE_PAGE), *end = first;

	for (; end + HUGE_PAGE <= start + size; end += HUGE_PAGE)
		*end = 0;
	madvise(first, end - first, MAKE_HUGE);
	madvise(start, size, MADV_POPULATE_WRITE);
}

void content_make_huge(char *start, size_t size)
{
	unsigned char is_present[HUGE_PAGE / 4096];
	size_t pages = HUGE_PAGE / getpagesize();

	for (char *at = (char *)roundup((uintptr_t)start, HUGE_PAGE); at < start + size;
	     at += HUGE_PAGE) {
		size_t count = 0;

		if (mincore(at, HUGE_PAGE, is_present) < 0)
			continue;
		for (size_t i = 0; i < pages; i++)
			count += is_present[i] & 1;
		if (count >= pages - pages / 8)
			madvise(at, HUGE_PAGE, MAKE_HUGE);
	}
}

/* process_vm_readv() is faster, but gives the process its own copy of a page that it shares. */
static int read_source(const struct slice *slice, size_t at, void *into, size_t size)
{
	const struct iovec ours = {into, size}, theirs = {(void *)(slice->from + at), size};

	if (slice->is_exclusive && process_vm_readv((pid_t)slice->source->number, &ours, 1, &theirs,
						    1, 0) == (ssize_t)size)
		return 0;
	ssize_t count = pread(slice->source->pages, into, size, (off_t)(slice->from + at));
	return count < 0 ? or_errno(count) : (size_t)count < size ? -EIO : 0;
}

static void *load_slice(void *context)
{
	_Alignas(64) char fresh[READ_AT_ONCE];
	struct slice *slice = context;
	size_t page = getpagesize();

	if (!slice->is_old)
		populate(slice->held, slice->size);
	for (size_t at = 0; at < slice->size && slice->result == 0; at += sizeof(fresh)) {
		size_t size = MIN(sizeof(fresh), slice->size - at);
		char *held = slice->held + at;

		slice->result = read_source(slice, at, slice->is_old ? fresh : held, size);
		for (size_t i = 0; slice->is_old && i < size; i += page)
			if (memcmp(held + i, fresh + i, page) != 0)
				memcpy(held + i, fresh + i, page);
	}
	return NULL;
}

int content_load(const struct source *source, const struct extent *extent, char *held, bool is_old)
{
	size_t size = extent->end - extent->start,
	       count = MIN(size / MIN_BYTES_FOR_A_THREAD, MAX_THREADS);
	struct slice slices[MAX_THREADS];
	cpu_set_t processors;
	int result = 0;

	if (count > 1 && sched_getaffinity(0, sizeof(processors), &processors) == 0)
		count = MIN(count, (size_t)CPU_COUNT(&processors));
	count = MAX(count, 1);
	for (size_t i = 0, each = roundup(size / count, HUGE_PAGE); i < count; i++) {
		size_t at = i * each;
		slices[i] = (struct slice){source,    extent->offset + at,
					   held + at, i + 1 < count ? each : size - at,
					   is_old,    extent->is_exclusive};
		if (i + 1 < count &&
		    pthread_create(&slices[i].thread, NULL, load_slice, &slices[i]) == 0)
			continue;
		load_slice(&slices[i]);
		slices[i].thread = 0;
	}
	for (size_t i = 0; i < count; i++) {
		if (slices[i].thread)
			pthread_join(slices[i].thread, NULL);
		result = result ?: slices[i].result;
	}
	return result;
}

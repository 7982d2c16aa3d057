#include "runtime/checkpoint/memory/paging.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/socket.h"
#include "runtime/checkpoint/memory/space.h"

#define FILLED_AT_A_FAULT (128 << 10)
#define FILLED_AT_ONCE (512 << 10)
#define MAX_PROCESSES 8192
/* Of all processes together. A workload can add to them without end. */
#define MAX_PIECES (4 << 20)
#define STUCK_AFTER_MS 60000

/* The oldest first. The last of `watched` is the socket. */
static struct space spaces[MAX_PROCESSES];
static struct pollfd watched[MAX_PROCESSES + 1];
static size_t count;

/* The kernel fills nothing from the start of a change until its event has been read. */
static bool is_quiet(int faults)
{
	return ioctl(faults, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){}) == 0 || errno != EAGAIN;
}

/* Returns how many bytes are in place, or a negative errno. */
static int64_t copy_in(int faults, struct piece piece)
{
	struct uffdio_copy copy = {piece.start, piece.content, piece.end - piece.start};
	int result = or_errno(ioctl(faults, UFFDIO_COPY, &copy));

	return copy.copy > 0 ? copy.copy : result == -EEXIST ? getpagesize() : result;
}

/* -EAGAIN asks for another try. A process that has ended misses nothing. */
static int fill(struct space *space, int faults, struct piece piece)
{
	int64_t done = space->events.count > 0 ? -EAGAIN : copy_in(faults, piece);

	/* It may span two mappings, as after mprotect(). */
	while (done == -ENOENT && piece.end - piece.start > (uint64_t)getpagesize()) {
		piece.end = piece.start + roundup((piece.end - piece.start) / 2, getpagesize());
		done = copy_in(faults, piece);
	}
	/* It has just been moved, or else was kept from a fork. */
	if (done == -ENOENT)
		done = is_quiet(faults) ? getpagesize() : -EAGAIN;
	if (done == -ESRCH)
		space->missing.count = 0;
	if (done > 0)
		space_cut(space, &space->missing, piece.start, piece.start + done);
	return done > 0 || done == -ESRCH ? 0 : done == -ENOMEM ? -EAGAIN : (int)done;
}

/* Whatever comes of it, the thread tries again. */
static int answer_fault(struct space *space, int faults, uint64_t address)
{
	const struct piece *missing = space_find(space, address);
	struct uffdio_zeropage page = {{address, getpagesize()}};
	int result = 0;

	if (missing)
		result =
			fill(space, faults,
			     (struct piece){address, MIN(missing->end, address + FILLED_AT_A_FAULT),
					    missing->content + (address - missing->start)});
	else if (space->events.count == 0)
		ioctl(faults, UFFDIO_ZEROPAGE, &page);
	ioctl(faults, UFFDIO_WAKE, &page.range);
	return result == -EAGAIN ? 0 : result;
}

static int add_process(int faults, const struct space *parent)
{
	if (count == MAX_PROCESSES)
		return -EMFILE;
	spaces[count] = (struct space){};
	space_copy(parent, &spaces[count]);
	watched[count++] = (struct pollfd){faults, POLLIN};
	return 0;
}

/* The kernel reports faults ahead of earlier events, so those are followed first. */
static int hear(struct space *space, int faults)
{
	struct uffd_msg messages[64];
	bool was_quiet = space->events.count > 0 && is_quiet(faults);
	int size = or_errno(read(faults, messages, sizeof(messages))), result = 0;
	const struct uffd_msg *last = messages + MAX(size, 0) / sizeof(*messages);

	if (size < 0 && size != -EAGAIN)
		return size;
	space_follow(space, was_quiet);
	for (const struct uffd_msg *message = messages; message < last; message++) {
		if (message->event == UFFD_EVENT_FORK)
			result = result ?: add_process((int)message->arg.fork.ufd, space);
		else if (message->event != UFFD_EVENT_PAGEFAULT)
			*array_push(&space->arena, &space->events) = *message;
		space_follow(space, false);
	}
	for (const struct uffd_msg *message = messages; message < last; message++)
		if (message->event == UFFD_EVENT_PAGEFAULT)
			result = result
					 ?: answer_fault(space, faults,
							 message->arg.pagefault.address);
	return result;
}

static int fill_some(size_t index, uint64_t size)
{
	const piece_list *missing = &spaces[index].missing;

	if (missing->count == 0)
		return 0;
	struct piece piece = missing->items[missing->count - 1];
	piece.end = MIN(piece.end, piece.start + size);
	return fill(&spaces[index], watched[index].fd, piece);
}

/*
 * The oldest process first, since most forks soon execute another program. Only a try tells that
 * one has, so each gets a page in turn.
 */
static int fill_more(void)
{
	static size_t turn;
	int result = fill_some(turn++ % count, getpagesize());

	if (result < 0 && result != -EAGAIN)
		return result;
	result = -EAGAIN;
	for (size_t i = 0; i < count && result == -EAGAIN; i++)
		result = fill_some(i, FILLED_AT_ONCE);
	return result;
}

/* Closing its descriptor leaves a process's memory to the kernel again. */
static int drop_whole_processes(void)
{
	size_t kept = 0, pieces = 0;

	for (size_t i = 0; i < count; i++) {
		if (spaces[i].missing.count == 0) {
			close(watched[i].fd);
			arena_release(&spaces[i].arena);
			continue;
		}
		pieces += spaces[i].missing.count + spaces[i].mapped.count + spaces[i].events.count;
		spaces[kept] = spaces[i];
		watched[kept++] = watched[i];
	}
	count = kept;
	return pieces > MAX_PIECES ? -ENOBUFS : 0;
}

static void add_criu(int faults, const struct memory_table *table, const uint64_t *contents)
{
	const struct extent *extents = table_extents(table);
	struct space *space = spaces;

	add_process(faults, &(struct space){});
	for (const struct region *at = table->regions; at < table->regions + table->region_count;
	     at++)
		*array_push(&space->arena, &space->mapped) =
			(struct piece){at->held_at, at->held_at + (at->end - at->start)};
	for (const struct extent *at = extents; at < extents + table->extent_count; at++) {
		uint64_t shift =
			table->regions[at->region].held_at - table->regions[at->region].start;
		*array_push(&space->arena, &space->missing) = (struct piece){
			at->start + shift, at->end + shift, contents[at->region] + at->offset};
	}
}

int paging_run(int socket, const struct memory_table *table, const uint64_t *contents)
{
	struct fd_list sent;
	int64_t progressed_at = clock_now_ms();
	int result = 0, pause_ms = 0;

	/* The restore has failed, or will once it finds that no region was taken. */
	if (receive_with_fds(socket, &(char){0}, 1, &sent) <= 0 || sent.count != 1)
		return 0;
	add_criu(sent.fds[0], table, contents);
	while (result == 0 && count > 0) {
		size_t known = count;

		watched[known] = (struct pollfd){socket, POLLIN};
		poll(watched, known + 1, socket >= 0 ? -1 : pause_ms);
		if (watched[known].revents)
			close_fd(&socket);
		for (size_t i = 0; i < known && result == 0; i++)
			if (watched[i].revents || spaces[i].events.count > 0)
				result = hear(&spaces[i], watched[i].fd);
		if (result == 0 && socket < 0)
			result = fill_more();
		pause_ms = result == -EAGAIN;
		if (result == -EAGAIN)
			result = clock_now_ms() - progressed_at < STUCK_AFTER_MS ? 0 : -ETIMEDOUT;
		else
			progressed_at = clock_now_ms();
		result = result ?: drop_whole_processes();
	}
	return result;
}

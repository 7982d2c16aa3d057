/* The list of a session's interpreters. It is in its settings, and so goes along to every copy. */
#include <ctype.h>
#include <sys/file.h>

#include "base/file.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/interpreter.h"

#define MAX_NAME_BYTES 64
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
/* In place of a name, for the lock of the list itself. */
#define THE_LIST ""

int interpreter_check_name(const char *option, const char *name, struct error *err)
{
	if (!name || (isalnum((unsigned char)*name) && strlen(name) <= MAX_NAME_BYTES &&
		      !name[strspn(name, NAME_LETTERS)]))
		return 0;
	return refuse(err,
		      "%s: \"%s\" is not a name of up to %d letters, digits, dots, dashes and "
		      "underscores, starting with a letter or a digit",
		      option, name, MAX_NAME_BYTES);
}

static const char *lock_file(const struct session *session, const char *name)
{
	return arena_printf(session->container.arena, "interpreter-%s.lock", name);
}

int interpreter_lock(const struct session *session, const char *name, struct error *err)
{
	const struct container *container = &session->container;

	for (;;) {
		auto_close int lock =
			open_at(container->dir, lock_file(session, name), O_RDONLY | O_CREAT);
		struct stat about;

		if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0 ||
		    fstat(lock, &about) < 0)
			return fail(err, -errno, "wait for the interpreter of session %s",
				    container->id);
		/* Or its last holder has taken it off the list. */
		if (about.st_nlink)
			return take_fd(&lock);
	}
}

void interpreter_unlock(int *lock)
{
	/* A worker of another thread may hold a copy for a moment, so closing is not enough. */
	if (*lock >= 0)
		flock(*lock, LOCK_UN);
	close_fd(lock);
}

interpreter_list session_interpreters(struct arena *arena, const struct session_settings *settings)
{
	interpreter_list all = {};

	if (settings->python)
		*array_push(arena, &all) =
			(struct interpreter){DEFAULT_INTERPRETER, settings->kernel};
	for_each(other, settings->other_interpreters)
		*array_push(arena, &all) = *other;
	return all;
}

const char *interpreter_name_for(const struct session_settings *settings, const struct call *call)
{
	if (call->interpreter)
		return call->interpreter;
	return !call->kernel || text_is(call->kernel, settings->kernel) ? DEFAULT_INTERPRETER
									: call->kernel;
}

static uint16_t free_number(const interpreter_list *list)
{
	uint64_t taken = 1;

	for_each(each, *list)
		taken |= 1ULL << each->number % MAX_INTERPRETERS;
	return __builtin_ctzll(~taken);
}

static int check_kernel(const struct interpreter *found, const char *kernel, struct error *err)
{
	if (!kernel || text_is(kernel, found->kernel))
		return 0;
	return refuse(err,
		      "--kernel %s: the interpreter %s is %s%s; choose another with --interpreter",
		      kernel, found->name, found->kernel ? "on the kernel " : "the built-in one",
		      found->kernel ?: "");
}

int interpreter_enlist(struct session *session, const char *name, const struct call *call,
		       struct interpreter *found, struct error *err)
{
	const char *kernel = call->kernel;
	const struct container *container = &session->container;
	struct session_settings *settings = &session->settings;
	interpreter_list *others = &settings->other_interpreters;

	*found = (struct interpreter){name, settings->kernel};
	if (text_is(name, DEFAULT_INTERPRETER))
		return settings->python ? check_kernel(found, kernel, err)
					: refuse(err, "session %s was opened without --python",
						 container->id);
	auto_unlock int lock = interpreter_lock(session, THE_LIST, err);
	if (lock < 0 || session_settings_read(container, settings, err) < 0)
		return err->code;
	for_each(other, *others) {
		if (text_is(other->name, name)) {
			*found = *other;
			return check_kernel(found, kernel, err);
		}
	}
	*found = (struct interpreter){name, kernel ?: settings->kernel, free_number(others),
				      call->folder};
	if (found->number == MAX_INTERPRETERS) {
		unlinkat(container->dir, lock_file(session, name), 0);
		return fail_saying(err, -EAGAIN,
				   "session %s has %d interpreters beside its default one; "
				   "end one with `session reset`",
				   container->id, MAX_INTERPRETERS - 1);
	}
	*array_push(container->arena, others) = *found;
	return session_store(session, NULL, err) ?: 1;
}

int interpreter_delist(struct session *session, const char *name, struct error *err)
{
	interpreter_list *others = &session->settings.other_interpreters;
	auto_unlock int lock = interpreter_lock(session, THE_LIST, err);
	size_t kept = 0;

	if (lock < 0 || session_settings_read(&session->container, &session->settings, err) < 0)
		return err->code;
	for_each(other, *others)
		if (!text_is(other->name, name))
			others->items[kept++] = *other;
	others->count = kept;
	int result = session_store(session, NULL, err);
	unlinkat(session->container.dir, lock_file(session, name), 0);
	return result;
}

#include "base/file.h"
#include "runtime/lifecycle/lifecycle.h"
#include "sandbox/pool/member.h"
#include "sandbox/pool/shelf.h"
#include "sandbox/session/clone.h"
#include "sandbox/session/waiting.h"

#define IDS_AT_ONCE 8

/* The first that will do, so that a claim takes no longer in a large pool. */
static bool take_ready(const struct pool *pool, struct container *member, bool *saw_unsound)
{
	const char *shelf = pool_shelf(pool, POOL_READY_FOLDER);
	int64_t position = 0;
	string_list ids;

	do {
		ids = shelf_read(pool->arena, shelf, &position, IDS_AT_ONCE);
		for_each(id, ids) {
			int taken = member_take(pool, shelf, *id, false, member);
			if (taken == 0 && member_is_sound(member))
				return true;
			*saw_unsound |= taken == 0 || taken == -EINVAL;
			container_close(member);
		}
	} while (ids.count == IDS_AT_ONCE);
	return false;
}

static int restore_own(const struct pool *pool, struct container *member, struct error *err)
{
	auto_close int store = pool_lock(pool, 0, err);
	if (store < 0)
		return store;
	pool_report(pool, "empty; restoring a member");
	return member_make(pool, store, true, member, err);
}

static int approve(const struct container *member, const char *id, bool is_session,
		   struct error *err)
{
	const struct approval approval = {"claim", .command = is_session ? &(string_list){} : NULL};
	struct container as_named = *member;

	as_named.id = id;
	return is_session ? session_approve(&as_named, approval, err)
			  : container_approve(&as_named, &approval, err);
}

static int hand_over(const struct pool *pool, struct session *claimed, const char *id,
		     const int output[2], struct error *err)
{
	struct container *member = &claimed->container;
	bool is_session = faccessat(member->dir, SESSION_FILE, F_OK, 0) == 0;

	if (container_read_config(member, err) < 0 || approve(member, id, is_session, err) < 0)
		return err->code;
	if (is_session && session_settings_read(member, &claimed->settings, err) < 0)
		return err->code;
	member->output = is_session ? NULL : output;
	if (container_adopt(member, pool->root, id, session_timers(&claimed->settings, pool->criu),
			    err) < 0)
		return err->code;
	if (is_session)
		session_name_home(claimed);
	if (container_resume(member, NULL, err) == 0)
		return 0;
	container_abandon(member);
	return err->code;
}

int pool_claim(const struct pool *pool, const char *id, const int output[2], struct error *err)
{
	auto_session struct session claimed = NO_SESSION;
	bool saw_unsound = false;

	if (pool_check_name(pool, err) < 0 ||
	    session_check_unused(pool->arena, pool->root, id, err) < 0)
		return err->code;
	if (!take_ready(pool, &claimed.container, &saw_unsound) &&
	    restore_own(pool, &claimed.container, err) < 0)
		return err->code;
	int result = hand_over(pool, &claimed, id, output, err);
	session_leave(&claimed);
	pool_start_refill(pool, saw_unsound);
	return result;
}

#include "sandbox/account.h"

#include "base/text.h"
#include "sandbox/root/root.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define MAX_NAME_BYTES 32
#define IDS_TO_TRY 1000

static int check_name(const char *name, struct error *err)
{
	if (!*name || !strchr(LETTERS, *name) || name[strspn(name, LETTERS "0123456789_-")] ||
	    strlen(name) > MAX_NAME_BYTES)
		return refuse(err,
			      "--account: \"%s\" is not a name of up to %d small letters, digits, "
			      "dashes and underscores, starting with a letter",
			      name, MAX_NAME_BYTES);
	if (text_is(name, "root") || text_is(name, "nobody") || text_is(name, SANDBOX_USER))
		return refuse(err, "--account: %s is no new user; use --user", name);
	return 0;
}

static bool is_taken(struct arena *arena, const struct image *image, uint32_t id)
{
	struct image_account found;

	return image_find_user(arena, image, arena_printf(arena, "%u", id), &found,
			       &(struct error){}) < 0 ||
	       found.name;
}

int account_add(struct arena *arena, const char *name, const struct image *image,
		struct added_account *added, struct error *err)
{
	struct image_account *account = &added->account;
	uint32_t id = ACCOUNT_ID;

	*added = (struct added_account){};
	if (!name || check_name(name, err) < 0)
		return name ? err->code : 0;
	const char *home = arena_printf(arena, "/home/%s", name);
	if (image->id && image_find_user(arena, image, name, account, &(struct error){}) == 0) {
		account->home = text_after(account->home, "/") ? account->home : home;
		return 0;
	}
	while (image->id && is_taken(arena, image, id))
		if (++id == ACCOUNT_ID + IDS_TO_TRY)
			return refuse(err, "--account: image %s has no id left", image->name);
	*account = (struct image_account){id, id, name, home};
	/* With no line in /etc/shadow, su would turn down a user whose password is kept there. */
	added->passwd_line = arena_printf(arena, "%s:*:%u:%u::%s:/bin/bash\n", name, id, id, home);
	added->group_line = arena_printf(arena, "%s:*:%u:\n", name, id);
	return 0;
}

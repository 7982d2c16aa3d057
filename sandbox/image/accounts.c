/* Finds users in the copies of an image's /etc/passwd and /etc/group that its pull has kept. */
#include <limits.h>

#include "base/file.h"
#include "base/number.h"
#include "sandbox/image/catalog.h"

enum {
	FIELD_NAME,
	FIELD_ID = 2,
	FIELD_GID,
	FIELD_HOME = 5,
	FIELDS
};

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

static int read_id(const char *text, uint32_t *id, struct error *err)
{
	uint64_t number;

	if (!text || parse_unsigned(text, IMAGE_IDS - 1, &number) < 0)
		return refuse(err, "the id \"%.40s\" is not a number from 0 to %d", text ?: "",
			      IMAGE_IDS - 1);
	*id = number;
	return 0;
}

/* Fills `fields` from the first line with that name or number, and returns whether there is one. */
static int find_line(struct arena *arena, const struct image *image, const char *file,
		     const char *wanted, const char *fields[FIELDS], struct error *err)
{
	auto_buffer struct buffer content = {};
	int key = is_number(wanted) ? FIELD_ID : FIELD_NAME;
	int result = read_file_at(image->lock, file, MAX_ACCOUNT_BYTES, &content);

	if (result < 0)
		return fail(err, result, "read /etc/%s of image %s", file, image->name);
	for (char *rest = content.bytes, *line; (line = strsep(&rest, "\r\n"));) {
		for (int i = 0; i < FIELDS; i++)
			fields[i] = strsep(&line, ":");
		if (!fields[FIELD_ID] || *fields[FIELD_NAME] == '#' ||
		    !text_is(fields[key], wanted))
			continue;
		for (int i = 0; i < FIELDS; i++)
			fields[i] = fields[i] ? arena_string(arena, fields[i]) : NULL;
		return true;
	}
	return false;
}

static int find_group(struct arena *arena, const struct image *image, const char *group,
		      uint32_t *gid, struct error *err)
{
	const char *fields[FIELDS] = {};

	if (is_number(group))
		return read_id(group, gid, err);
	int found = find_line(arena, image, "group", group, fields, err);
	if (found)
		return found < 0 ? found : read_id(fields[FIELD_ID], gid, err);
	if (!text_is(group, "root"))
		return refuse(err, "image %s has no group \"%s\"", image->name, group);
	*gid = 0;
	return 0;
}

static bool is_plain(const char *text)
{
	return !text_is_empty(text) && strlen(text) < PATH_MAX && text_is_utf8(text);
}

int image_find_user(struct arena *arena, const struct image *image, const char *given,
		    struct image_account *account, struct error *err)
{
	char *group = arena_string(arena, given);
	const char *user = strsep(&group, ":"), *fields[FIELDS] = {};
	int found = *user ? find_line(arena, image, "passwd", user, fields, err) : false;
	int result = found;

	*account = (struct image_account){};
	if (found > 0) {
		account->name = is_plain(fields[FIELD_NAME]) ? fields[FIELD_NAME] : NULL;
		account->home = is_plain(fields[FIELD_HOME]) ? fields[FIELD_HOME] : NULL;
		result = read_id(fields[FIELD_ID], &account->uid, err)
				 ?: read_id(fields[FIELD_GID], &account->gid, err);
	} else if (!found && is_number(user)) {
		result = read_id(user, &account->uid, err);
	} else if (!found && !text_is(user, "root")) {
		result = refuse(err, "image %s has no user \"%s\"", image->name, user);
	}
	if (result < 0 || !group)
		return result;
	return find_group(arena, image, group, &account->gid, err);
}

/* The API keys. Only their digests are kept, and no message quotes a line of the file. */
#include "base/file.h"
#include "server/broker/server.h"
#include "server/order.h"

#define KEY_DIGITS 40
#define MAX_FILE_BYTES (1 << 20)

static int add_key(struct server *server, const char *key, struct error *err)
{
	struct arena *arena = server->call->arena;
	const char *digits = text_after(key, KEY_PREFIX) ?: "", *owner = digest_of(arena, key);

	if (strlen(digits) != KEY_DIGITS || digits[strspn(digits, "0123456789abcdefABCDEF")])
		return refuse(err, "expected only a key: " KEY_PREFIX " and %d hex digits",
			      KEY_DIGITS);
	for_each(other, server->owners) {
		if (text_is(*other, owner))
			return 0;
		if (strncmp(*other, owner, OWNER_TAG_LENGTH) == 0)
			return refuse(err,
				      "this key would share its ids with another; make a new one");
	}
	*array_push(arena, &server->owners) = owner;
	return 0;
}

static int read_keys(struct server *server, const char *path, struct buffer *text,
		     struct error *err)
{
	int result = read_file_at(AT_FDCWD, path, MAX_FILE_BYTES, text);

	if (result < 0)
		return fail(err, result, "read the keys in %s", path);
	if (strlen(buffer_text(text)) != text->size)
		return refuse(err, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", path);
	auto_arena struct arena scratch = {};
	char *rest = arena_string(&scratch,
				  text_after(text->bytes, "\xef\xbb\xbf") ?: buffer_text(text));
	for (int number = 1; rest; number++) {
		size_t length = strcspn(rest, "\r\n");
		bool is_pair = text_after(rest + length, "\r\n");
		char *line = strsep(&rest, "\r\n");
		rest += is_pair;
		line[strcspn(line, "#")] = '\0';
		const string_list words = split_words(&scratch, line);
		if (words.count && add_key(server, words.count == 1 ? words.items[0] : "", err) < 0)
			return fail_within(err, "%s, line %d", path, number);
	}
	return server->owners.count ? 0 : refuse(err, "%s holds no key", path);
}

int keys_read(struct server *server, const char *path, struct error *err)
{
	auto_buffer struct buffer text = {};
	int result = read_keys(server, path, &text, err);

	explicit_bzero(buffer_reserve(&text, 1) - text.size, text.size);
	return result;
}

/* It is stored, since sandboxes belong to a key, and have to be found again after a restart. */
int keys_provide(struct server *server, const char **key, struct error *err)
{
	struct arena *arena = server->call->arena;
	const char *path = arena_printf(arena, "%s/key", server->folder);
	auto_buffer struct buffer text = {};

	if (access(path, F_OK) < 0) {
		buffer_printf(&text, KEY_PREFIX "%s\n", random_hex(arena, KEY_DIGITS));
		int result = replace_file_at(AT_FDCWD, path, text.bytes, text.size, 0600)
				     ?: sync_at(AT_FDCWD, path);
		if (result < 0)
			return fail(err, result, "write %s", path);
		text.size = 0;
	}
	if (read_keys(server, path, &text, err) < 0)
		return err->code;
	*key = arena_copy(arena, text.bytes, strcspn(text.bytes, "\n"));
	return 0;
}

int keys_find(const struct server *server, const char *owner)
{
	int found = -1;

	for (size_t i = 0; i < server->owners.count; i++)
		found = secret_equals(owner, server->owners.items[i]) ? (int)i : found;
	return found;
}

#include "hooks/approve/show.h"

#include "base/text.h"

#define PLAIN_WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.,/:=@%"
/* Starts each line of somebody else's text, so that none passes for one of ours. */
#define MARGIN "  | "
/* A longer line goes on behind a margin of its own, not where the terminal would wrap it. */
#define WIDTH 74

static bool takes_no_room(uint32_t code_point)
{
	return code_point == 0xad || code_point == 0x61c || code_point == 0xfeff ||
	       (code_point >= 0x200b && code_point <= 0x200f) ||
	       (code_point >= 0x2060 && code_point <= 0x206f) ||
	       (code_point >= 0xfe00 && code_point <= 0xfe0f) ||
	       (code_point >= 0xe0000 && code_point <= 0xe0fff);
}

/* Adds the first character of `*text`, and moves past it. Returns the most columns it takes. */
static size_t add_character(const char **text, struct buffer *out)
{
	uint32_t code_point;
	size_t length = utf8_decode(*text, strnlen(*text, 4), &code_point), before = out->size;

	if (length && code_point == '\t')
		buffer_add_text(out, "    ");
	else if (!length || (is_control_character(code_point) && length == 1))
		buffer_printf(out, "\\x%02x", (unsigned char)**text);
	else if (is_control_character(code_point) || takes_no_room(code_point))
		buffer_printf(out, "\\u{%x}", code_point);
	else
		buffer_add(out, *text, length);
	*text += length ?: 1;
	return out->size - before;
}

/* Quoted where it takes that to see where a word ends. */
static void add_word(const char *word, struct buffer *out)
{
	if (!text_is_empty(word) && !word[strspn(word, PLAIN_WORD)]) {
		buffer_add_text(out, word);
		return;
	}
	buffer_add_text(out, "'");
	while (word && *word) {
		if (*word == '\'')
			buffer_add_text(out, "'\\'");
		add_character(&word, out);
	}
	buffer_add_text(out, "'");
}

/* Returns whether there was more than `max_lines`. */
static bool add_block(const char *text, size_t max_lines, struct buffer *out)
{
	bool continues = false;

	for (size_t lines = 0; *text; lines++) {
		if (lines == max_lines) {
			buffer_printf(out, "  NOT SHOWN: %zu more bytes\n", strlen(text));
			return true;
		}
		buffer_add_text(out, continues ? "  + " : MARGIN);
		for (size_t width = 0; *text && *text != '\n' && width < WIDTH;)
			width += add_character(&text, out);
		continues = *text != '\n';
		text += !continues;
		buffer_add_text(out, "\n");
	}
	return false;
}

static const struct json *items_of(const struct json *request, const char *key)
{
	static const struct json none = {JSON_ARRAY};

	return json_get(request, key) ?: &none;
}

static bool add_files(const struct json *request, size_t max_lines, struct buffer *out)
{
	bool cut = false;

	json_for_each(file, items_of(request, "files")) {
		const char *text = json_get_text(file, "text");
		buffer_add_text(out, "File ");
		add_word(json_get_text(file, "path"), out);
		if (text) {
			buffer_add_text(out, ":\n");
			cut |= add_block(text, max_lines, out);
			continue;
		}
		buffer_add_text(out, ": NOT SHOWN (");
		for (const char *reason = json_get_text(file, "omitted"); reason && *reason;)
			add_character(&reason, out);
		buffer_add_text(out, ")\n");
	}
	return cut;
}

static void add_words(const char *label, const struct json *words, struct buffer *out)
{
	buffer_printf(out, "%s:%s", label, words->first ? "" : " none");
	json_for_each(word, words) {
		buffer_add_text(out, " ");
		add_word(word->text, out);
	}
	buffer_add_text(out, "\n");
}

static void add_field(const char *label, const struct json *request, const char *key,
		      struct buffer *out)
{
	const struct json *value = json_get(request, key);

	buffer_printf(out, "%s: ", label);
	add_word(value ? value->text : NULL, out);
	buffer_add_text(out, "\n");
}

/* The other mounts show nothing of the host. */
static void add_host_mounts(const struct json *request, struct buffer *out)
{
	json_for_each(mount, items_of(request, "mounts")) {
		const struct json *writable = json_get(mount, "writable");
		if (!text_is(json_get_text(mount, "type"), "bind") &&
		    !text_after(json_get_text(mount, "source"), "/"))
			continue;
		buffer_add_text(out, "Mount: ");
		add_word(json_get_text(mount, "source"), out);
		buffer_add_text(out, " at ");
		add_word(json_get_text(mount, "destination"), out);
		buffer_add_text(out, writable && text_is(writable->text, "false") ? ", read-only\n"
										  : ", WRITABLE\n");
	}
}

static void add_command(const struct json *request, struct buffer *out)
{
	const struct json *command = items_of(request, "command");
	size_t index = 0;

	json_for_each(word, command) {
		if (word->type == JSON_STRING && strchr(word->text, '\n')) {
			buffer_printf(out, "Argument %zu, line by line:\n", index);
			add_block(word->text, ALL_LINES, out);
		}
		index++;
	}
	add_words("Command", command, out);
}

bool show_request(const struct json *request, size_t max_lines, struct buffer *out)
{
	const char *code = json_get_text(request, "code");

	buffer_add_text(out, "runcage asks for approval: ");
	add_word(json_get_text(request, "action"), out);
	add_field(", in container", request, "id", out);
	bool cut = add_files(request, max_lines, out);
	add_field("Profile", request, "profile", out);
	add_field("Root", request, "rootfs", out);
	if (json_get(request, "image"))
		add_field("Image", request, "image", out);
	add_host_mounts(request, out);
	add_field("Network", request, "network", out);
	add_words("Allowed hosts", items_of(request, "allowed_hosts"), out);
	if (items_of(request, "allowed_private")->first)
		add_words("Allowed private ranges", items_of(request, "allowed_private"), out);
	add_words("Environment", items_of(request, "env"), out);
	add_field("User", request, "uid", out);
	add_field("Folder", request, "cwd", out);
	if (code) {
		buffer_add_text(out, "Code:\n");
		add_block(code, ALL_LINES, out);
	} else {
		add_command(request, out);
	}
	return cut;
}

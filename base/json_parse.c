#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>
#include <yajl/yajl_parse.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

struct parser {
	struct arena *arena;
	yajl_handle yajl;
	/* The text, how much of it has been searched for line ends, and how many there were. */
	const char *text;
	size_t searched, line_ends;
	struct json *root;
	struct json *open[JSON_MAX_DEPTH];
	size_t depth;
	size_t values;
	const char *key;
	/* Why a callback stopped the parse. */
	const char *problem;
};

static int stop(struct parser *parser, const char *problem)
{
	parser->problem = problem;
	return 0;
}

static size_t current_line(struct parser *parser)
{
	for (size_t end = yajl_get_bytes_consumed(parser->yajl); parser->searched < end;)
		parser->line_ends += parser->text[parser->searched++] == '\n';
	return parser->line_ends + 1;
}

static struct json *add_value(struct parser *parser, enum json_type type)
{
	struct json *parent = parser->depth ? parser->open[parser->depth - 1] : NULL;

	if (++parser->values > JSON_MAX_VALUES) {
		stop(parser, "more than a million values");
		return NULL;
	}
	struct json *value = json_add(parser->arena, parent, parser->key, type);
	value->line = current_line(parser);
	parser->key = NULL;
	if (!parent)
		parser->root = value;
	return value;
}

static int add_scalar(struct parser *parser, enum json_type type, const void *text, size_t size)
{
	struct json *value = add_value(parser, type);

	if (value) {
		value->text = arena_copy(parser->arena, text, size);
		value->size = size;
	}
	return value != NULL;
}

static int on_null(void *parser)
{
	return add_value(parser, JSON_NULL) != NULL;
}

static int on_bool(void *parser, int value)
{
	return add_scalar(parser, JSON_BOOL, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *parser, const char *text, size_t size)
{
	return add_scalar(parser, JSON_NUMBER, text, size);
}

static int on_string(void *parser, const unsigned char *text, size_t size)
{
	if (memchr(text, '\0', size))
		return stop(parser, "a string holds a NUL");
	return add_scalar(parser, JSON_STRING, text, size);
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
	struct parser *parser = context;

	if (memchr(text, '\0', size))
		return stop(parser, "a key holds a NUL");
	parser->key = arena_copy(parser->arena, text, size);
	return 1;
}

static int open_container(struct parser *parser, enum json_type type)
{
	if (parser->depth == JSON_MAX_DEPTH)
		return stop(parser, "nested deeper than 64 levels");
	struct json *value = add_value(parser, type);
	if (value)
		parser->open[parser->depth++] = value;
	return value != NULL;
}

static int on_object(void *parser)
{
	return open_container(parser, JSON_OBJECT);
}

static int on_array(void *parser)
{
	return open_container(parser, JSON_ARRAY);
}

/* Sorts, so that an object with very many keys is not quadratic. */
static const char *find_duplicate(struct arena *arena, const struct json *object)
{
	string_list keys = {arena_alloc(arena, object->size, sizeof(char *))};

	json_for_each(member, object)
		keys.items[keys.count++] = member->key;
	string_list_sort(&keys);
	for (size_t i = 1; i < keys.count; i++)
		if (text_is(keys.items[i - 1], keys.items[i]))
			return keys.items[i];
	return NULL;
}

static int on_end(void *context)
{
	struct parser *parser = context;
	const struct json *closed = parser->open[parser->depth - 1];

	if (closed->type == JSON_OBJECT && (parser->key = find_duplicate(parser->arena, closed)))
		return stop(parser, arena_printf(parser->arena, "duplicate key, first on line %u",
						 (unsigned)json_get(closed, parser->key)->line));
	parser->depth--;
	return 1;
}

static void describe_place(const struct parser *parser, struct buffer *path)
{
	for (size_t i = 0; i < parser->depth && path->size < 200; i++) {
		const struct json *parent = parser->open[i];
		bool innermost = i + 1 == parser->depth;
		const char *key = innermost ? parser->key : parser->open[i + 1]->key;

		if (parent->type == JSON_ARRAY)
			buffer_printf(path, "[%u]", parent->size - !innermost);
		else if (key)
			buffer_printf(path, "%s%.100s", path->size ? "." : "", key);
	}
}

static int refuse_at(struct error *err, const char *name, const char *text, size_t offset,
		     const char *problem)
{
	size_t line = 1, column = 1;

	for (size_t i = 0; i < offset; i++) {
		line += text[i] == '\n';
		column = text[i] == '\n' ? 1 : column + ((text[i] & 0xc0) != 0x80);
	}
	return refuse(err, "%s: line %zu, column %zu: %.*s", name, line, column,
		      (int)strcspn(problem, "\n"), problem);
}

/* Whether `text` starts with a \u escape of a first (0xd800) or second (0xdc00) half. */
static bool is_surrogate(const char *text, size_t size, const char *third_digits)
{
	return size >= 6 && strncasecmp(text, "\\ud", 3) == 0 && text[3] &&
	       strchr(third_digits, tolower((unsigned char)text[3]));
}

/* yajl takes overlong UTF-8, and turns half a surrogate pair into a question mark. */
static size_t valid_length(const char *text, size_t size)
{
	size_t at = 0;

	while (at < size) {
		uint32_t ignored;
		size_t left = size - at, step = 1;
		if (text[at] & 0x80)
			step = utf8_decode(text + at, left, &ignored);
		else if (text[at] != '\\')
			step = 1;
		else if (is_surrogate(text + at, left, "89ab"))
			step = is_surrogate(text + at + 6, left - 6, "cdef") ? 12 : 0;
		else if (is_surrogate(text + at, left, "cdef"))
			step = 0;
		else if (left > 1 && text[at + 1] == '\\')
			step = 2;
		if (step == 0)
			break;
		at += step;
	}
	return at;
}

static int run_parser(struct parser *parser, const char *name, const char *text, size_t size,
		      struct error *err)
{
	static const yajl_callbacks callbacks = {
		on_null,   on_bool, NULL,   NULL,     on_number, on_string,
		on_object, on_key,  on_end, on_array, on_end,
	};
	yajl_handle yajl = yajl_alloc(&callbacks, NULL, parser);
	if (!yajl)
		abort();
	parser->yajl = yajl;
	parser->text = text;
	yajl_config(yajl, yajl_dont_validate_strings, 1);
	yajl_status status = yajl_parse(yajl, (const unsigned char *)text, size);
	/* yajl stops just past what it did not expect. */
	size_t offset = status == yajl_status_ok ? size : yajl_get_bytes_consumed(yajl) - 1;
	if (status == yajl_status_ok)
		status = yajl_complete_parse(yajl);
	/* yajl awaits the end of a string that starts after the value. A line end fails it. */
	if (status == yajl_status_ok)
		status = yajl_parse(yajl, (const unsigned char *)"\n", 1);

	int result = 0;
	if (parser->problem) {
		auto_buffer struct buffer path = {};
		describe_place(parser, &path);
		result = refuse(err, "%s: %s%s%s", name, buffer_text(&path), path.size ? ": " : "",
				parser->problem);
	} else if (status != yajl_status_ok) {
		unsigned char *problem = yajl_get_error(yajl, 0, NULL, 0);
		result = refuse_at(err, name, text, offset < size ? offset : size,
				   problem ? (char *)problem : "syntax error");
		yajl_free_error(yajl, problem);
	}
	yajl_free(yajl);
	return result;
}

static int refuse_size(struct error *err, const char *name)
{
	return fail_saying(err, -EFBIG, "%s: the file is larger than 16 MiB", name);
}

int json_parse(struct arena *arena, const char *name, const char *text, size_t size,
	       struct json **root, struct error *err)
{
	struct parser parser = {.arena = arena};

	if (size > JSON_MAX_BYTES)
		return refuse_size(err, name);
	if (size >= 2 &&
	    (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2) || !text[0] != !text[1]))
		return refuse(err, "%s: the file is UTF-16; save it as UTF-8", name);
	if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
		text += 3;
		size -= 3;
	}
	if (size == 0)
		return refuse(err, "%s: the file is empty", name);
	size_t valid = valid_length(text, size);
	if (valid < size)
		return refuse_at(err, name, text, valid, "not valid UTF-8");

	int result = run_parser(&parser, name, text, size, err);
	*root = parser.root;
	return result;
}

int json_read_fd(struct arena *arena, const char *name, int fd, struct json **root,
		 struct error *err)
{
	auto_buffer struct buffer text = {};
	struct stat status;

	if (fstat(fd, &status) == 0 && status.st_size > JSON_MAX_BYTES)
		return refuse_size(err, name);
	int result = read_all(fd, JSON_MAX_BYTES, &text);
	if (result < 0)
		return result == -EFBIG ? refuse_size(err, name)
					: fail(err, result, "read %s", name);
	return json_parse(arena, name, text.bytes, text.size, root, err);
}

int json_read_file(struct arena *arena, int dir, const char *path, struct json **root,
		   struct error *err)
{
	auto_close int fd = open_at(dir, path, O_RDONLY);

	if (fd < 0)
		return fail(err, fd, "open %s", path);
	return json_read_fd(arena, path, fd, root, err);
}

#include "tests/unit/unit.h"

#include <fcntl.h>

#include "base/schema.h"

static int parse(struct arena *arena, const char *text, struct error *err)
{
	struct json *root;

	return json_parse(arena, "f.json", text, strlen(text), &root, err);
}

static const char *written(struct arena *arena, const struct json *value)
{
	auto_buffer struct buffer text = {};

	json_write(value, JSON_COMPACT, &text);
	return arena_copy(arena, text.bytes, text.size - 1);
}

TEST(json_takes_a_byte_order_mark_and_crlf)
{
	struct json *root = unit_json(arena, "\xef\xbb\xbf{\r\n'a': '\\ud83d\\ude00'\r\n}\r\n");

	assert_string_equal(json_get_text(root, "a"), "\xf0\x9f\x98\x80");
}

TEST(json_refusals_say_where)
{
	static const char *const cases[][2] = {
		{"{\n \"a\": 1,\n \"b\" 2}", "f.json: line 3, column 6"},
		{"{\"a\": [0, {\"b\": 1, \"b\": 2}]}", "f.json: a[1].b: duplicate key"},
		{"{\"a\": [\"x\", \"y\\u0000\"]}", "f.json: a[1]: a string holds a NUL"},
		{"{\"a\": \"\xc0\xaf\"}", "line 1, column 8: not valid UTF-8"},
		{"{\"a\": \"\\ud800x\"}", "not valid UTF-8"},
		{"{\"a\": \"\\udc00\"}", "not valid UTF-8"},
		{"{\"a\": \"\xc3(\"}", "not valid UTF-8"},
		{"{\"a\\u0000\": 1}", "a key holds a NUL"},
		{"\xff\xfe{", "UTF-16"},
		{"{} {}", "line 1"},
		{"{} \"cut off}", "line 1"},
		{"{}\n\"\\u00", "line 2"},
		{"{} tr", "line 1"},
		{"[1,]", "line 1, column 4"},
		{"[01]", "line 1"},
		{"{} // no comments", "line 1"},
		{"{\"a\": ", "line 1"},
		{"", "empty"},
	};

	for_each_in_array(row, cases)
		assert_refused(parse(arena, (*row)[0], err), (*row)[1]);
}

TEST(json_nests_exactly_64_deep)
{
	char text[131] = "";

	memset(text, '[', 65);
	memset(text + 65, ']', 65);
	assert_refused(parse(arena, text, err), "deeper than 64");
	text[129] = '\0';
	assert_ok(parse(arena, text + 1, err));
}

TEST(json_takes_no_more_than_a_million_values)
{
	auto_buffer struct buffer text = {};

	for (size_t i = 0; i < JSON_MAX_VALUES; i++)
		buffer_add_text(&text, i ? ",[]" : "[[]");
	buffer_add_text(&text, "]");
	assert_refused(parse(arena, text.bytes, err),
		       "f.json: [999999]: more than a million values");
}

TEST(json_stores_nothing_that_it_could_not_read)
{
	size_t size = JSON_MAX_BYTES / strlen("\\u007f") + 1;
	char *text = memset(arena_alloc(arena, size, 1), 0x7f, size);
	struct json *nulls = arena_alloc(arena, JSON_MAX_VALUES, sizeof(*nulls));
	struct json *list = json_add(arena, NULL, NULL, JSON_ARRAY);

	for (size_t i = 0; i < JSON_MAX_VALUES - 1; i++)
		json_attach(list, NULL, &nulls[i]);
	assert_int_equal(json_write_file(list, AT_FDCWD, "missing/f"), -ENOENT);
	json_attach(list, NULL, &nulls[JSON_MAX_VALUES - 1]);
	assert_int_equal(json_write_file(list, AT_FDCWD, "missing/f"), -EFBIG);
	assert_int_equal(json_write_file(json_add_bytes(arena, NULL, NULL, text, size), AT_FDCWD,
					 "missing/f"),
			 -EFBIG);
}

TEST(json_writes_any_bytes_as_harmless_text)
{
	static const char bytes[] = "\"\\\n\0\x1b\x7f\xc2\x9b\xff\xc3\xa9";

	assert_string_equal(
		written(arena, json_add_bytes(arena, NULL, NULL, bytes, sizeof(bytes) - 1)),
		"\"\\\"\\\\\\n\\u0000\\u001b\\u007f\\u009b\xef\xbf\xbd\xc3\xa9\"");
}

struct sample {
	uint16_t port;
	optional_int nice;
	string_list names;
	string_map labels;
};

static const struct schema_field sample_fields[] = {
	SCHEMA_FIELD(struct sample, port, "port", schema_u16, SCHEMA_REQUIRED),
	SCHEMA_FIELD(struct sample, nice, "niceLevel", schema_optional_int),
	SCHEMA_FIELD(struct sample, names, "names", schema_string_list),
	SCHEMA_FIELD(struct sample, labels, "labels", schema_string_map),
	{},
};
static const struct schema sample_schema = SCHEMA_STRICT_STRUCT(struct sample, sample_fields);

TEST(schema_reads_any_letter_case_and_writes_it_back)
{
	const char *text =
		"{'PORT': 80, 'nicelevel': -5, 'names': null, 'labels': {'A': 'b', 'B': null}}";
	struct sample sample = {};

	assert_ok(schema_decode(arena, "f", &sample_schema, unit_json(arena, text), &sample, err));
	assert_string_equal(written(arena, schema_encode(arena, &sample_schema, &sample)),
			    "{\"port\":80,\"niceLevel\":-5,\"labels\":{\"A\":\"b\"}}");
}

TEST(schema_coerces_nothing)
{
	static const char *const cases[][2] = {
		{"{'port': '80'}", "f: port: expected a number, not a string"},
		{"{'port': 65536}", "port: 65536 is out of range"},
		{"{'port': -1}", "port: -1 is out of range"},
		{"{'port': 1.0}", "port: expected a whole number"},
		{"{'port': 1, 'Port': 2}", "port: duplicate key"},
		{"{'port': 1, 'names': ['a', null]}", "names[1]: expected a string, not null"},
		{"{'port': 1, 'lables': {}}", "lables: unknown key; did you mean \"labels\"?"},
		{"{}", "port: is required"},
		{"[]", "f: expected an object, not an array"},
	};

	for_each_in_array(row, cases) {
		struct sample sample = {};
		struct json *root = unit_json(arena, (*row)[0]);
		assert_refused(schema_decode(arena, "f", &sample_schema, root, &sample, err),
			       (*row)[1]);
	}
}

#include "tests/unit/unit.h"

#define MAX_TESTS 2048

static struct CMUnitTest tests[MAX_TESTS];
static size_t test_count;
static struct arena test_arena;

static int lend_arena(void **state)
{
	*state = &test_arena;
	return 0;
}

static int release_arena(void **state)
{
	arena_release(*state);
	return 0;
}

void unit_register(const char *name, CMUnitTestFunction function)
{
	assert_true(test_count < MAX_TESTS);
	tests[test_count++] = (struct CMUnitTest){name, function, lend_arena, release_arena};
}

struct json *unit_json(struct arena *arena, const char *text)
{
	char *quoted = arena_string(arena, text);
	struct error *err = arena_new(arena, struct error);
	struct json *root = NULL;

	for (char *at = quoted; (at = strchr(at, '\''));)
		*at = '"';
	assert_ok(json_parse(arena, "test.json", quoted, strlen(quoted), &root, err));
	return root;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("runcage", tests, test_count, NULL, NULL) != 0;
}

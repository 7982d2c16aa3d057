/*
 * Reads an image's manifest and config. A worker parses the JSON, and answers with a list of
 * strings, each ended by a NUL and led by a letter that says what it is.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "sandbox/image/puller/puller.h"

#define MAX_DOCUMENT_BYTES (4 << 20)
#define MAX_ENV_BYTES (128 << 10)
#define MAX_USER_BYTES 512

#ifdef __x86_64__
#define ARCHITECTURE "amd64"
#else
#define ARCHITECTURE "arm64"
#endif

enum fact {
	FACT_CONFIG = 'c',
	FACT_BLOB = 'b',
	FACT_DIFF_ID = 'd',
	FACT_VARIABLE = 'v',
	FACT_FOLDER = 'f',
	FACT_USER = 'u',
};

struct descriptor {
	const char *digest;
};

/* The members of both documents. */
struct document {
	int schema_version;
	const char *os, *architecture;
	ARRAY(struct descriptor) layers;
	struct settings {
		const char *digest, *user, *working_folder;
		string_list env;
	} config;
	struct rootfs {
		string_list diff_ids;
	} rootfs;
};

STRUCT_SCHEMA(descriptor_schema, struct descriptor) = {
	SCHEMA_FIELD(struct descriptor, digest, "digest", schema_string, SCHEMA_REQUIRED),
	{},
};

STRUCT_SCHEMA(settings_schema, struct settings) = {
	SCHEMA_FIELD(struct settings, digest, "digest", schema_string),
	SCHEMA_FIELD(struct settings, user, "User", schema_string),
	SCHEMA_FIELD(struct settings, working_folder, "WorkingDir", schema_string),
	SCHEMA_FIELD(struct settings, env, "Env", schema_string_list),
	{},
};

STRUCT_SCHEMA(rootfs_schema, struct rootfs) = {
	SCHEMA_FIELD(struct rootfs, diff_ids, "diff_ids", schema_string_list),
	{},
};

STRUCT_SCHEMA(document_schema, struct document) = {
	SCHEMA_FIELD(struct document, schema_version, "schemaVersion", schema_int),
	SCHEMA_FIELD(struct document, os, "os", schema_string),
	SCHEMA_FIELD(struct document, architecture, "architecture", schema_string),
	SCHEMA_FIELD(struct document, layers, "layers", SCHEMA_ARRAY(descriptor_schema)),
	SCHEMA_FIELD(struct document, config, "config", settings_schema),
	SCHEMA_FIELD(struct document, rootfs, "rootfs", rootfs_schema),
	{},
};

struct reading {
	const char *name;
	int (*summarize)(const struct document *document, struct buffer *facts, struct error *err);
	struct buffer text;
	int answer;
};

static void add_fact(struct buffer *facts, enum fact kind, const char *text)
{
	if (!text_is_empty(text))
		buffer_printf(facts, "%c%s%c", kind, text, '\0');
}

static int summarize_manifest(const struct document *manifest, struct buffer *facts,
			      struct error *err)
{
	if (manifest->schema_version != 2)
		return refuse(err, "its manifest has schema %d, and only 2 is supported",
			      manifest->schema_version);
	add_fact(facts, FACT_CONFIG, manifest->config.digest);
	for_each(layer, manifest->layers)
		add_fact(facts, FACT_BLOB, layer->digest);
	return 0;
}

static int summarize_config(const struct document *image, struct buffer *facts, struct error *err)
{
	if ((!text_is_empty(image->os) && !text_is(image->os, "linux")) ||
	    (!text_is_empty(image->architecture) && !text_is(image->architecture, ARCHITECTURE)))
		return refuse(err, "it is for %.40s/%.40s, and this host is linux/" ARCHITECTURE,
			      image->os ?: "", image->architecture ?: "");
	for_each(diff_id, image->rootfs.diff_ids)
		add_fact(facts, FACT_DIFF_ID, *diff_id);
	for_each(variable, image->config.env)
		add_fact(facts, FACT_VARIABLE, *variable);
	add_fact(facts, FACT_FOLDER, image->config.working_folder);
	add_fact(facts, FACT_USER, image->config.user);
	return 0;
}

static int parse(const void *context, struct outcome *outcome)
{
	const struct reading *reading = context;
	auto_buffer struct buffer facts = {};
	auto_arena struct arena arena = {};
	struct error *err = &outcome->err;
	struct document document = {};
	struct json *root = NULL;

	if (jail_enter_empty(err) < 0 ||
	    json_parse(&arena, reading->name, reading->text.bytes, reading->text.size, &root, err) <
		    0 ||
	    schema_decode(&arena, reading->name, &document_schema, root, &document, err) < 0 ||
	    reading->summarize(&document, &facts, err) < 0)
		return err->code;
	int result = write_all(reading->answer, facts.bytes, facts.size);
	return result < 0 ? fail(err, result, "pass on %s", reading->name) : 0;
}

const char *digest_finish(struct arena *arena, struct sha256_ctx *hash)
{
	static const char digits[] = "0123456789abcdef";
	char *text = arena_alloc(arena, KEY_LENGTH + 1, 1);
	uint8_t digest[SHA256_DIGEST_SIZE];

	sha256_digest(hash, sizeof(digest), digest);
	for (size_t i = 0; i < sizeof(digest); i++) {
		text[2 * i] = digits[digest[i] >> 4];
		text[2 * i + 1] = digits[digest[i] & 15];
	}
	return text;
}

static const char *digest_of(struct arena *arena, const char *bytes, size_t size)
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, size, (const uint8_t *)bytes);
	return digest_finish(arena, &hash);
}

/* A `file` that is named by a digest has to have it. */
static int read_facts(struct pull *pull, const char *file, struct reading reading,
		      string_list *facts, struct error *err)
{
	auto_buffer struct buffer text = {}, list = {};
	auto_worker struct worker worker = NO_WORKER;
	struct arena *arena = pull->arena;
	int result = read_file_at(pull->draft, arena_printf(arena, DOWNLOAD "/%s", file),
				  MAX_DOCUMENT_BYTES, &text);

	if (result == -EFBIG)
		return refuse(err, "%s is larger than %d MiB", reading.name,
			      MAX_DOCUMENT_BYTES >> 20);
	if (result < 0)
		return fail(err, result, "read %s", reading.name);
	if (is_key(file) && !text_is(file, digest_of(arena, text.bytes, text.size)))
		return fail_saying(err, -EBADMSG, "%s does not match its digest", reading.name);
	auto_close int answer = or_errno(memfd_create("facts", MFD_CLOEXEC));
	if (answer < 0)
		return fail(err, answer, "read %s", reading.name);
	reading.text = text;
	reading.answer = answer;
	if (pull_start_worker(parse, &reading, (struct fd_list){{answer}, 1}, &worker, err) < 0 ||
	    pull_await_worker(pull, &worker, NULL, err) < 0)
		return err->code;
	result = read_from_start(answer, MAX_DOCUMENT_BYTES, &list);
	if (result < 0)
		return fail(err, result, "read %s", reading.name);
	for (size_t at = 0; at < list.size; at += strlen(list.bytes + at) + 1)
		*array_push(arena, facts) = arena_string(arena, list.bytes + at);
	return 0;
}

static string_list facts_of(struct arena *arena, const string_list *facts, enum fact kind)
{
	string_list found = {};

	for_each(fact, *facts)
		if (**fact == (char)kind)
			*array_push(arena, &found) = *fact + 1;
	return found;
}

/* In hex. */
static int digests_of(struct arena *arena, const string_list *facts, enum fact kind,
		      string_list *digests, struct error *err)
{
	*digests = facts_of(arena, facts, kind);
	for_each(digest, *digests) {
		if (!is_key(text_after(*digest, DIGEST_PREFIX)))
			return refuse(err, "\"%.100s\" is not a SHA-256 digest", *digest);
		*digest += strlen(DIGEST_PREFIX);
	}
	return 0;
}

/* The same bytes make other files for other owners, so those count too. Root has none. */
static const char *key_of(const struct pull *pull, const char *digest)
{
	auto_buffer struct buffer text = {};

	if (!pull->content.uids.count)
		return digest;
	buffer_add_text(&text, digest);
	for_each(range, pull->content.uids)
		buffer_printf(&text, " u%u+%u", range->host_id, range->size);
	for_each(range, pull->content.gids)
		buffer_printf(&text, " g%u+%u", range->host_id, range->size);
	return digest_of(pull->arena, text.bytes, text.size);
}

/* A layer's key comes from its chain id, which stands for it and all below it. */
static int take_layers(struct pull *pull, const string_list *blobs, const string_list *diff_ids,
		       struct error *err)
{
	struct arena *arena = pull->arena;
	const char *chain = NULL;

	if (blobs->count != diff_ids->count)
		return refuse(err, "its manifest has %zu layers, and its config %zu", blobs->count,
			      diff_ids->count);
	if (blobs->count == 0 || blobs->count > MAX_LAYERS)
		return refuse(err, "it has %zu layers, and may have 1 to %d", blobs->count,
			      MAX_LAYERS);
	for (size_t i = 0; i < blobs->count; i++) {
		const char *diff_id = diff_ids->items[i];
		const char *both = arena_printf(arena, DIGEST_PREFIX "%s " DIGEST_PREFIX "%s",
						chain ?: "", diff_id);
		chain = chain ? digest_of(arena, both, strlen(both)) : diff_id;
		const char *key = key_of(pull, chain);
		*array_push(arena, &pull->layers) = (struct layer){blobs->items[i], diff_id, key};
		*array_push(arena, &pull->content.layers) = key;
	}
	return 0;
}

static int take_settings(struct pull *pull, const string_list *facts, struct error *err)
{
	struct arena *arena = pull->arena;
	const string_list variables = facts_of(arena, facts, FACT_VARIABLE);
	const string_list folder = facts_of(arena, facts, FACT_FOLDER);
	const string_list user = facts_of(arena, facts, FACT_USER);
	size_t bytes = 0;

	for_each(variable, variables) {
		bytes += strlen(*variable) + 1 + sizeof(*variable);
		if (**variable != '=' && strchr(*variable, '='))
			*array_push(arena, &pull->content.env) = *variable;
	}
	if (bytes > MAX_ENV_BYTES)
		return refuse(err, "its Env is larger than %d KiB", MAX_ENV_BYTES >> 10);
	if (folder.count && strlen(*folder.items) >= PATH_MAX - 1)
		return refuse(err, "its WorkingDir is longer than a path can be");
	if (user.count && strlen(*user.items) > MAX_USER_BYTES)
		return refuse(err, "its User is longer than %d bytes", MAX_USER_BYTES);
	pull->content.working_folder = folder.count ? path_clean(arena, *folder.items) : NULL;
	pull->content.user = user.count ? *user.items : NULL;
	return 0;
}

int manifest_read(struct pull *pull, struct error *err)
{
	const struct reading manifest = {"its manifest", summarize_manifest};
	const struct reading config = {"its config", summarize_config};
	string_list facts = {}, configs = {}, blobs = {}, diff_ids = {};
	struct arena *arena = pull->arena;

	if (read_facts(pull, "manifest.json", manifest, &facts, err) < 0 ||
	    digests_of(arena, &facts, FACT_CONFIG, &configs, err) < 0 ||
	    digests_of(arena, &facts, FACT_BLOB, &blobs, err) < 0)
		return err->code;
	if (configs.count != 1)
		return refuse(err, "its manifest names no config");
	pull->content.digest = arena_printf(arena, DIGEST_PREFIX "%s", *configs.items);
	pull->id = key_of(pull, *configs.items);

	/* The layers' keys may come from the config alone, whose digest is the id. */
	facts = (string_list){};
	return read_facts(pull, *configs.items, config, &facts, err)
		       ?: digests_of(arena, &facts, FACT_DIFF_ID, &diff_ids, err)
		       ?: take_layers(pull, &blobs, &diff_ids, err)
		       ?: take_settings(pull, &facts, err);
}

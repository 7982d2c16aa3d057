#include <nettle/base16.h>
#include <nettle/base64.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <sys/random.h>

#include "server/broker/server.h"

static void hash(const char *text, uint8_t digest[SHA256_DIGEST_SIZE])
{
	struct sha256_ctx context;

	sha256_init(&context);
	sha256_update(&context, strlen(text), (const uint8_t *)text);
	sha256_digest(&context, SHA256_DIGEST_SIZE, digest);
}

static const char *to_hex(struct arena *arena, const uint8_t *bytes, size_t size)
{
	char *text = arena_alloc(arena, BASE16_ENCODE_LENGTH(size) + 1, 1);

	base16_encode_update(text, size, bytes);
	return text;
}

const char *digest_of(struct arena *arena, const char *text)
{
	uint8_t digest[SHA256_DIGEST_SIZE];

	hash(text, digest);
	return to_hex(arena, digest, sizeof(digest));
}

const char *random_hex(struct arena *arena, size_t digits)
{
	uint8_t *bytes = arena_alloc(arena, digits / 2, 1);

	if (TEMP_FAILURE_RETRY(getrandom(bytes, digits / 2, 0)) != (ssize_t)digits / 2)
		abort();
	return to_hex(arena, bytes, digits / 2);
}

bool secret_equals(const char *given, const char *secret)
{
	return given && secret && strlen(given) == strlen(secret) &&
	       memeql_sec(given, secret, strlen(secret));
}

const char *signature_of(struct arena *arena, const char *text)
{
	char encoded[BASE64_ENCODE_RAW_LENGTH(SHA256_DIGEST_SIZE)];
	uint8_t digest[SHA256_DIGEST_SIZE];

	hash(text, digest);
	base64_encode_raw(encoded, sizeof(digest), digest);
	/* Without its one "=". */
	return arena_printf(arena, "v1_%.*s", (int)sizeof(encoded) - 1, encoded);
}

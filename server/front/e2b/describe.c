/* Sandboxes, snapshots and files, as E2B has them in JSON. Python's SDK needs every key. */
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/path.h"
#include "sandbox/stream/file_packets.h"
#include "server/front/e2b/e2b.h"

#define NANOSECONDS 1000000000
#define MIB (1 << 20)

const char *time_to_text(struct arena *arena, int64_t nanoseconds)
{
	const lldiv_t parts = lldiv(MAX(nanoseconds, 0), NANOSECONDS);

	return arena_printf(arena, "%.19s.%03lldZ",
			    timestamp_of((struct timespec){parts.quot}).text, parts.rem / 1000000);
}

static void add_text(struct arena *arena, struct json *parent, const char *key,
		     const struct packet *packet, int field)
{
	json_add_text(arena, parent, key, arena_string(arena, packet_text(packet, field) ?: ""));
}

static void add_time(struct arena *arena, struct json *parent, const char *key,
		     const struct packet *packet, enum field field)
{
	json_add_text(arena, parent, key,
		      time_to_text(arena, packet_number(packet, field) * 1000000));
}

/* What getHost() puts after PORT-ID, with the port by which this client has come. */
static const char *domain_of(struct http_request *request)
{
	const char *host = request_field(request, "Host");
	const struct addressee *addressee = &request->addressee;

	if (!addressee->is_address)
		return host + addressee->domain_at;
	return arena_printf(&request->arena, "%s%s",
			    settings.domains.count ? settings.domains.items[0] : "localhost",
			    host + addressee->port_at);
}

struct json *sandbox_to_json(struct http_request *request, const struct packet *description)
{
	struct arena *arena = &request->arena;
	struct json *sandbox = json_add(arena, NULL, NULL, JSON_OBJECT);

	add_text(arena, sandbox, "sandboxID", description, FIELD_ID);
	add_text(arena, sandbox, "templateID", description, FIELD_TEMPLATE);
	add_text(arena, sandbox, "alias", description, FIELD_TEMPLATE);
	json_add_text(arena, sandbox, "clientID", "runcage");
	json_add_text(arena, sandbox, "envdVersion", ENVD_VERSION);
	json_add_text(arena, sandbox, "domain", domain_of(request));
	if (packet_text(description, FIELD_ACCESS_TOKEN)) {
		add_text(arena, sandbox, "envdAccessToken", description, FIELD_ACCESS_TOKEN);
		add_text(arena, sandbox, "trafficAccessToken", description, FIELD_TRAFFIC_TOKEN);
	}
	return sandbox;
}

/* The values of headers are never shown again. */
static void add_network(struct arena *arena, struct json *network, const struct packet *description)
{
	const string_list allow = packet_list(arena, description, FIELD_ALLOW);
	const string_list deny = packet_list(arena, description, FIELD_DENY);
	const string_list hosts = packet_list(arena, description, FIELD_RULE_HOST);
	struct json *rules = hosts.count ? json_add(arena, network, "rules", JSON_OBJECT) : NULL;

	json_add_bool(arena, network, "allowPublicTraffic",
		      packet_number(description, FIELD_IS_PUBLIC));
	if (packet_number(description, FIELD_HAS_ALLOW_LIST))
		json_add_list(arena, network, "allowOut", &allow);
	if (deny.count)
		json_add_list(arena, network, "denyOut", &deny);
	for_each(host, hosts)
		json_add(arena, rules, *host, JSON_ARRAY);
}

struct json *detail_to_json(struct http_request *request, const struct packet *description)
{
	struct arena *arena = &request->arena;
	struct json *detail = sandbox_to_json(request, description);
	const string_list words = packet_list(arena, description, FIELD_METADATA);

	add_time(arena, detail, "startedAt", description, FIELD_STARTED_AT);
	add_time(arena, detail, "endAt", description, FIELD_ENDS_AT);
	json_add_signed(arena, detail, "cpuCount",
			MAX(1, howmany(packet_number(description, FIELD_MILLICPUS), 1000)));
	json_add_signed(arena, detail, "memoryMB", packet_number(description, FIELD_MEMORY) / MIB);
	json_add_signed(arena, detail, "diskSizeMB", packet_number(description, FIELD_DISK) / MIB);
	json_add_text(arena, detail, "state",
		      packet_number(description, FIELD_IS_PAUSED) ? "paused" : "running");
	struct json *metadata = json_add(arena, detail, "metadata", JSON_OBJECT);
	for (size_t i = 0; i + 1 < words.count; i += 2)
		json_add_text(arena, metadata, words.items[i], words.items[i + 1]);
	add_network(arena, json_add(arena, detail, "network", JSON_OBJECT), description);
	struct json *lifecycle = json_add(arena, detail, "lifecycle", JSON_OBJECT);
	json_add_text(arena, lifecycle, "onTimeout",
		      packet_number(description, FIELD_PAUSES_AT_END) ? "pause" : "kill");
	json_add_bool(arena, lifecycle, "autoResume",
		      packet_number(description, FIELD_AUTO_RESUME));
	return detail;
}

struct json *snapshot_to_json(struct http_request *request, const struct packet *description)
{
	struct arena *arena = &request->arena;
	struct json *snapshot = json_add(arena, NULL, NULL, JSON_OBJECT);
	const string_list names = packet_list(arena, description, FIELD_NAME);

	add_text(arena, snapshot, "snapshotID", description, FIELD_ID);
	json_add_list(arena, snapshot, "names", &names);
	add_text(arena, snapshot, "sandboxID", description, FIELD_SOURCE);
	add_time(arena, snapshot, "startedAt", description, FIELD_STARTED_AT);
	return snapshot;
}

void add_file_metadata(struct arena *arena, struct json *parent, const struct packet *entry)
{
	const string_list attributes = packet_list(arena, entry, FILE_ATTRIBUTE);
	struct json *metadata =
		attributes.count ? json_add(arena, parent, "metadata", JSON_OBJECT) : NULL;

	for_each(attribute, attributes) {
		char *value = (char *)*attribute, *name = strsep(&value, "=");
		json_add_text(arena, metadata, name, value ?: "");
	}
}

struct json *entry_to_json(struct arena *arena, const struct packet *entry)
{
	struct json *object = json_add(arena, NULL, NULL, JSON_OBJECT);
	const char *path = arena_string(arena, packet_text(entry, FILE_PATH) ?: "");
	const mode_t mode = packet_number(entry, FILE_MODE);
	char *letters = arena_string(arena, S_ISDIR(mode)   ? "drwxrwxrwx"
					    : S_ISLNK(mode) ? "Lrwxrwxrwx"
							    : "-rwxrwxrwx");

	for (int bit = 0; bit < 9; bit++)
		letters[9 - bit] = (char)(mode >> bit & 1 ? letters[9 - bit] : '-');
	json_add_text(arena, object, "name", *path_last(path) ? path_last(path) : path);
	json_add_text(arena, object, "path", path);
	json_add_text(arena, object, "type",
		      S_ISDIR(mode)   ? "FILE_TYPE_DIRECTORY"
		      : S_ISLNK(mode) ? "FILE_TYPE_SYMLINK"
				      : "FILE_TYPE_FILE");
	json_add_text(arena, object, "size",
		      arena_printf(arena, "%jd", (intmax_t)packet_number(entry, FILE_SIZE)));
	json_add_unsigned(arena, object, "mode", mode & 0777);
	json_add_text(arena, object, "permissions", letters);
	add_text(arena, object, "owner", entry, FILE_OWNER);
	add_text(arena, object, "group", entry, FILE_GROUP);
	json_add_text(arena, object, "modifiedTime",
		      time_to_text(arena, packet_number(entry, FILE_MODIFIED)));
	if (packet_text(entry, FILE_TARGET))
		add_text(arena, object, "symlinkTarget", entry, FILE_TARGET);
	add_file_metadata(arena, object, entry);
	return object;
}

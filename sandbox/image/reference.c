#include "sandbox/image/reference.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"

#define MAX_REFERENCE 1024

static const struct transport {
	const char *prefix;
	bool has_path;
} transports[] = {
	{REGISTRY_TRANSPORT}, {"containers-storage:"}, {"docker-daemon:"},
	{"dir:", true},	      {"oci:", true},	       {"oci-archive:", true},
	{"sif:", true},	      {"tarball:", true},      {"docker-archive:", true},
};

static const struct transport *transport_of(const char *text)
{
	for_each_in_array(transport, transports)
		if (text_after(text, transport->prefix))
			return transport;
	return NULL;
}

int reference_check(const char *text, struct error *err)
{
	char printable[MAX_REFERENCE + 8];

	if (text_is_empty(text) || strlen(text) > MAX_REFERENCE)
		return refuse(err, "an image's name has 1 to %d bytes", MAX_REFERENCE);
	if (*text == '-' || !text_is(text, text_printable(printable, sizeof(printable), text)))
		return refuse(err, "\"%s\" cannot be an image's name", text);
	return 0;
}

int reference_check_source(const char *text, struct error *err)
{
	char marker[PATH_MAX];
	struct stat about;

	if (transport_of(text))
		return 0;
	snprintf(marker, sizeof(marker), "%s/oci-layout", text);
	if (access(marker, F_OK) == 0)
		return refuse(err, "that is an OCI layout; write oci:%s", text);
	/* A folder or a program may well be named like an image, as debian and python are. */
	bool is_file = stat(text, &about) == 0 && S_ISREG(about.st_mode) &&
		       (!(about.st_mode & S_IXUSR) || strstr(text, ".tar"));
	if (!is_file && !strchr("./~", *text))
		return 0;
	return refuse(err,
		      "that is a path; write docker-archive:%s for what `docker save` wrote, "
		      "or oci-archive:%s for an OCI archive",
		      text, text);
}

const char *reference_absolute(struct arena *arena, const char *text)
{
	const struct transport *transport = transport_of(text);
	char folder[PATH_MAX];

	if (!transport || !transport->has_path)
		return text;
	const char *path = text + strlen(transport->prefix);
	if (*path == '/' || !getcwd(folder, sizeof(folder)))
		return text;
	path = text_after(path, "./") ?: path;
	return arena_printf(arena, "%s%s", transport->prefix, path_absolute(arena, folder, path));
}

const char *reference_source(struct arena *arena, const char *text)
{
	return transport_of(text) ? text : arena_printf(arena, REGISTRY_TRANSPORT "%s", text);
}

const char *reference_key(struct arena *arena, const char *text)
{
	static const char *const implied[] = {"docker.io/", "library/"};
	const char *name = text_after(reference_source(arena, text), REGISTRY_TRANSPORT);

	if (!name)
		return reference_absolute(arena, text);
	for_each_in_array(prefix, implied)
		name = text_after(name, *prefix) ?: name;
	return strchr(path_last(name), ':') ? name : arena_printf(arena, "%s:latest", name);
}

bool reference_is_on_loopback(struct arena *arena, const char *source)
{
	const char *name = text_after(source, REGISTRY_TRANSPORT);
	struct in_addr address;
	uint64_t number;

	if (!name || !strchr(name, '/'))
		return false;
	char *host = arena_copy(arena, name, strcspn(name, "/")), *port = strrchr(host, ':');
	if (!port || parse_unsigned(port + 1, UINT16_MAX, &number) < 0)
		return false;
	*port = '\0';
	return text_is(host, "localhost") || text_is(host, "[::1]") ||
	       (inet_pton(AF_INET, host, &address) == 1 &&
		ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

#include "server/broker/network.h"

#include "base/file.h"
#include "base/path.h"
#include "sandbox/session/clone.h"
#include "sandbox/storage/store.h"
#include "spec/injected_headers.h"

#define FILE_NAME_DIGITS 32
#define MAX_LISTED_HOSTS 256

static const char *shared_path(struct arena *arena, const struct server *server, const char *name)
{
	return arena_printf(arena, "%s/" HEADERS_FOLDER "/%s", server->folder, name);
}

/* A session stores only the path, and its copies need that when the original is gone. */
int headers_hold(struct arena *arena, const struct server *server, const struct entry *entry)
{
	for_each(rule, entry->network.rules)
		if (linkat(AT_FDCWD, shared_path(arena, server, rule->value), entry->dir,
			   rule->value, 0) < 0 &&
		    errno != EEXIST)
			return or_errno(-1);
	return 0;
}

void headers_let_go(struct arena *arena, const struct server *server, const struct entry *entry)
{
	const string_list paths = store_list(arena, entry_path(arena, server, entry->id));
	struct stat about;

	for_each(path, paths) {
		const char *name = path_last(*path), *shared = shared_path(arena, server, name);
		bool is_needed = strlen(name) != FILE_NAME_DIGITS;
		for_each(rule, entry->network.rules)
			is_needed |= text_is(rule->value, name);
		if (!is_needed && unlink(*path) == 0 && stat(shared, &about) == 0 &&
		    about.st_nlink == 1)
			unlink(shared);
	}
}

int network_read_wish(struct arena *arena, const struct server *server, const struct packet *order,
		      struct entry *entry, struct error *err)
{
	const string_list hosts = packet_list(arena, order, FIELD_RULE_HOST);
	const string_list texts = packet_list(arena, order, FIELD_RULE_HEADERS);
	struct network_wish *wish = &entry->network;

	*wish = (struct network_wish){
		packet_number(order, FIELD_HAS_ALLOW_LIST), packet_number(order, FIELD_NO_INTERNET),
		packet_list(arena, order, FIELD_ALLOW), packet_list(arena, order, FIELD_DENY)};
	if (hosts.count != texts.count || hosts.count >= MAX_INJECTED_HOSTS ||
	    wish->allow.count + wish->deny.count > MAX_LISTED_HOSTS)
		return refuse(err, "network: at most %d hosts, and rules for %d", MAX_LISTED_HOSTS,
			      MAX_INJECTED_HOSTS - 1);
	for (size_t i = 0; i < hosts.count; i++) {
		const char *name = random_hex(arena, FILE_NAME_DIGITS), *text = texts.items[i];
		if (strlen(text) > HEADER_FILE_MAX_BYTES)
			return refuse(err, "network.rules: more than 16K for %s", hosts.items[i]);
		/* The entry's own link comes first, by which the other is found and removed. */
		int result = replace_file_at(entry->dir, name, text, strlen(text), 0600)
				     ?: or_errno(linkat(entry->dir, name, AT_FDCWD,
							shared_path(arena, server, name), 0));
		if (result < 0)
			return fail(err, result, "store the headers for %s", hosts.items[i]);
		*array_push(arena, &wish->rules) = (struct string_pair){hosts.items[i], name};
	}
	return 0;
}

static bool is_everything(const char *text)
{
	return text_is(text, "0.0.0.0/0") || text_is(text, "::/0") || text_is(text, "*");
}

static bool includes(const struct host_rule *wide, const struct host_rule *narrow)
{
	if (!narrow->subdomains)
		return host_rule_covers(wide, narrow->name);
	return wide->subdomains &&
	       (text_is(wide->name, narrow->name) || host_rule_covers(wide, narrow->name));
}

static int parse(struct arena *arena, const string_list *hosts, struct egress_rules *rules,
		 struct error *err)
{
	*rules = (struct egress_rules){};
	return egress_rules_parse(arena, hosts, &(string_list){}, rules, err);
}

static const char *spell(struct arena *arena, const struct host_rule *rule, uint16_t port)
{
	return arena_printf(arena, "%s%s:%u", rule->subdomains ? "*." : "", rule->name, port);
}

/* Adds the host on each port that `most` has for it, or on its own. Returns how many, or fails. */
static int add_within(struct arena *arena, const struct egress_rules *most, const char *text,
		      string_list *hosts, struct error *err)
{
	struct egress_rules asked;
	int count = 0;

	if (parse(arena, &(string_list){&text, 1}, &asked, err) < 0)
		return refuse(err, "\"%s\" is not the name of a host", text);
	for_each(rule, most->hosts) {
		const struct host_rule *one = asked.hosts.items;
		if (!includes(rule, one) || (strchr(text, ':') && rule->port != one->port))
			continue;
		if (!string_list_has(hosts, spell(arena, one, rule->port)))
			*array_push(arena, hosts) = spell(arena, one, rule->port);
		count++;
	}
	return count;
}

/* Whether the rule goes. A part of a wildcard, or a range of addresses, cannot be taken out. */
static int is_denied(struct arena *arena, const struct host_rule *rule, const string_list *deny,
		     struct error *err)
{
	bool is_met = false;

	for_each(text, *deny) {
		struct egress_rules denied;
		if (is_everything(*text))
			return true;
		if (parse(arena, &(string_list){text, 1}, &denied, err) < 0 ||
		    (includes(rule, denied.hosts.items) && !includes(denied.hosts.items, rule)))
			return refuse(err,
				      "network.denyOut: \"%s\" cannot be taken out of the "
				      "template's hosts; list those to keep in allowOut",
				      *text);
		is_met |= includes(denied.hosts.items, rule) &&
			  (!strchr(*text, ':') || denied.hosts.items->port == rule->port);
	}
	return is_met;
}

static int choose_hosts(struct arena *arena, const struct template *template,
			const struct network_wish *wish, string_list *hosts, struct error *err)
{
	struct egress_rules most;

	if (parse(arena, &template->profile.allow_hosts, &most, err) < 0)
		return err->code;
	for_each(text, wish->allow) {
		int count = is_everything(*text) ? 0 : add_within(arena, &most, *text, hosts, err);
		if (count <= 0)
			return fail_saying(err, -EACCES,
					   "network.allowOut: template %s does not allow \"%s\"",
					   template->name, *text);
	}
	if (wish->has_allow_list || wish->has_no_internet)
		return 0;
	for_each(rule, most.hosts) {
		int denied = is_denied(arena, rule, &wish->deny, err);
		if (denied < 0)
			return denied;
		if (!denied)
			*array_push(arena, hosts) = spell(arena, rule, rule->port);
	}
	return 0;
}

/* One entry for each port, so that a header opens no port that its host does not have. */
static int add_headers(struct arena *arena, const struct egress_rules *allowed, const char *host,
		       const char *path, string_map *files, struct error *err)
{
	string_list places = {};
	int count = add_within(arena, allowed, host, &places, err);

	for_each(place, places) {
		if (**place == '*' || string_map_get(files, *place))
			return refuse(err, "network.rules: \"%s\" %s", host,
				      **place == '*' ? "is not one host" : "has headers already");
		*array_push(arena, files) = (struct string_pair){*place, path};
	}
	return count;
}

static bool is_empty(const struct network_wish *wish)
{
	return !wish->has_allow_list && !wish->has_no_internet && !wish->deny.count &&
	       !wish->rules.count;
}

int network_plan(struct arena *arena, const struct server *server, const struct entry *entry,
		 struct egress_plan *plan, struct error *err)
{
	const struct template *template = template_find(server, entry->template);
	struct egress_rules allowed;

	*plan = (struct egress_plan){};
	if (!template)
		return refuse(err, "template %s is no longer there", entry->template);
	if (is_empty(&entry->network)) {
		*plan = (struct egress_plan){template->profile.allow_hosts,
					     template->profile.inject_headers};
		return 0;
	}
	if (choose_hosts(arena, template, &entry->network, &plan->hosts, err) < 0 ||
	    parse(arena, &plan->hosts, &allowed, err) < 0)
		return err->code;
	for_each(given, template->profile.inject_headers) {
		if (text_is(given->key, PLACEHOLDER_HOST))
			*array_push(arena, &plan->header_files) = *given;
		else if (add_headers(arena, &allowed, given->key, given->value, &plan->header_files,
				     err) < 0)
			return err->code;
	}
	for_each(rule, entry->network.rules) {
		int count = add_headers(arena, &allowed, rule->key,
					shared_path(arena, server, rule->value),
					&plan->header_files, err);
		if (count <= 0)
			return count
				       ?: fail_saying(
						  err, -EACCES,
						  "network.rules: \"%s\" is not an allowed host",
						  rule->key);
	}
	return 0;
}

static bool is_same(struct arena *arena, const struct profile *profile,
		    const struct egress_plan *plan)
{
	struct profile wanted = *profile;
	auto_buffer struct buffer one = {}, other = {};

	wanted.allow_hosts = plan->hosts;
	wanted.inject_headers = plan->header_files;
	json_write(schema_encode(arena, &stored_profile_schema, profile), JSON_COMPACT, &one);
	json_write(schema_encode(arena, &stored_profile_schema, &wanted), JSON_COMPACT, &other);
	return text_is(one.bytes, other.bytes);
}

int network_apply(struct arena *arena, const struct server *server, const struct entry *entry,
		  const struct egress_plan *plan, struct error *err)
{
	const struct session_address address = entry_address(server, entry->id);
	auto_session struct session session = NO_SESSION;
	struct container *container = &session.container;
	string_map files = {};

	if (session_enter(arena, &address, LOCK_EXCLUSIVE, &session, err) < 0)
		return err->code;
	if (is_same(arena, container->profile, plan))
		return 0;
	if (!container->profile->allow_hosts.count)
		return is_empty(&entry->network) || !plan->hosts.count
			       ? 0
			       : refuse(err, "this sandbox was made without any allowed host");
	/* Its template may have lost all of its hosts since, and with them the placeholder. */
	for_each(file, plan->header_files)
		*array_push(arena, &files) = *file;
	const char *unused = string_map_get(&container->profile->inject_headers, PLACEHOLDER_HOST);
	if (unused)
		string_map_set(arena, &files, PLACEHOLDER_HOST, unused);
	return container_set_egress(container, &plan->hosts, &files, err)
		       ?: session_store(&session, NULL, err);
}

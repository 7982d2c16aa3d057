/* The rules and the judgement of addresses. Nothing here sends a packet. */
#include "base/cleanup.h"
#include "runtime/linux/netlink.h"
#include "runtime/monitor/egress/egress.h"
#include "spec/hosts_file.h"
#include "tests/unit/unit.h"

static int parse(struct arena *arena, const char *host, const char *range,
		 struct egress_rules *rules, struct error *err)
{
	return egress_rules_parse(arena, &(string_list){&host, host != NULL},
				  &(string_list){&range, range != NULL}, rules, err);
}

static struct ip_address address_of(const char *text)
{
	struct ip_address address;

	assert_true(ip_address_parse(text, &address));
	return address;
}

TEST(egress_rules_cover_what_they_name)
{
	static const struct {
		const char *rule, *name;
		uint16_t port;
		bool allowed;
	} cases[] = {
		{"a.test", "a.test", 80, true},	       {"a.test", "a.test", 443, true},
		{"a.test", "a.test", 22, false},       {"A.Test.", "a.test", 80, true},
		{"a.test:22", "a.test", 22, true},     {"a.test:22", "a.test", 443, false},
		{"a.test", "b.a.test", 80, false},     {"a.test", "a.test.b", 80, false},
		{"*.a.test", "b.a.test", 80, true},    {"*.a.test", "c.b.a.test", 80, true},
		{"*.a.test", "a.test", 80, false},     {"*.a.test", "ba.test", 80, false},
		{"*.a.test", "b.a.test.c", 80, false},
	};
	struct egress_rules rules;

	for_each_in_array(item, cases) {
		assert_ok(parse(arena, item->rule, NULL, &rules, err));
		if (egress_allows(&rules, item->name, item->port) != item->allowed)
			fail_msg("%s and %s:%u", item->rule, item->name, item->port);
	}
}

TEST(egress_rules_refuse_what_is_no_name_or_range)
{
	static const char *const hosts[] = {
		"",	      "*",
		"*.",	      "a.*.test",
		"*a.test",    "a..test",
		".test",      "10.0.0.1",
		"[::1]",      "https://a.test",
		"a.test/x",   "a.test:",
		"a.test:0",   "a.test:65536",
		"a b",	      "a.test,b.test",
		"2130706433", "b\xc3\xbc.test",
	};
	static const char *const ranges[] = {"",       "10.0.0.0/33", "10.0.0/8",
					     "::/129", "a.test",      "::/"};
	struct egress_rules rules;

	for_each_in_array(host, hosts)
		assert_refused(parse(arena, *host, NULL, &rules, err), "allowed host");
	for_each_in_array(range, ranges)
		assert_refused(parse(arena, NULL, *range, &rules, err), "allowed private range");
}

TEST(egress_knows_the_addresses_that_are_not_global)
{
	// clang-format off
	static const char *const special[] = {
		"0.0.0.0", "0.1.2.3", "10.0.0.0", "10.255.255.255", "100.64.0.0", "100.127.255.255",
		"127.0.0.1", "127.255.0.1", "168.63.129.16", "169.254.0.0", "169.254.169.254",
		"172.16.0.0", "172.31.255.255", "192.0.0.192", "192.0.2.1", "192.168.0.1",
		"198.18.0.0", "198.19.255.255", "198.51.100.1", "203.0.113.1", "224.0.0.1",
		"240.0.0.1", "255.255.255.255",
		"::", "::1", "::10.0.0.1", "::ffff:10.0.0.1", "::ffff:11.0.0.1", "64:ff9b::b00:1",
		"64:ff9b:1::1", "100::1", "2001::1", "2001:db8::1", "2002:a00:1::1", "3fff::1",
		"5f00::1", "fc00::1", "fd00:ec2::254", "fe80::1", "fec0::1", "ff02::1",
	};
	static const char *const global[] = {
		"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
		"126.255.255.255", "128.0.0.0", "169.253.255.255", "169.255.0.0", "172.15.255.255",
		"172.32.0.0", "192.167.255.255", "192.169.0.0", "198.17.255.255", "198.20.0.0",
		"223.255.255.255", "2001:200::1", "2001:db9::1", "2003::1", "2a00::1",
	};
	// clang-format on

	for_each_in_array(text, special) {
		struct ip_address address = address_of(*text);
		if (address_is_global(&address))
			fail_msg("%s counts as global", *text);
	}
	for_each_in_array(text, global) {
		struct ip_address address = address_of(*text);
		if (!address_is_global(&address))
			fail_msg("%s does not count as global", *text);
	}
}

TEST(egress_private_ranges_cover_only_themselves)
{
	static const struct {
		const char *range, *address;
		bool covered;
	} cases[] = {
		{"10.20.0.0/16", "10.20.255.1", true},
		{"10.20.0.0/16", "10.21.0.1", false},
		{"10.20.0.0/15", "10.21.0.1", true},
		{"10.20.0.0/15", "10.22.0.1", false},
		{"10.20.0.1", "10.20.0.1", true},
		{"10.20.0.1", "10.20.0.2", false},
		{"10.0.0.0/8", "::ffff:10.0.0.1", false},
		{"10.0.0.0/8", "169.254.169.254", false},
		{"0.0.0.0/0", "::1", false},
		{"fd00::/8", "fd12::1", true},
	};
	struct egress_rules rules;

	for_each_in_array(item, cases) {
		struct ip_address address = address_of(item->address);
		assert_ok(parse(arena, NULL, item->range, &rules, err));
		if (address_is_allowed_private(&rules, &address) != item->covered)
			fail_msg("%s and %s", item->range, item->address);
	}
}

/* This only asks the kernel's routing table. */
TEST(egress_knows_the_hosts_own_addresses)
{
	auto_close int routes = netlink_open();
	struct ip_address own = address_of("0.0.0.0"), other = address_of("192.0.2.77");

	assert_true(routes >= 0);
	assert_true(address_is_own(routes, &own));
	assert_false(address_is_own(routes, &other));
	assert_true(address_is_own(-1, &other));
}

TEST(egress_reads_and_filters_a_hosts_file)
{
	const char *text = "# a.test\n127.0.0.1 localhost\n10.0.0.1\tA.test b.test # c.test\r\n"
			   "bad a.test\n\nfd00::1 a.test";
	auto_buffer struct buffer filtered = {};
	struct ip_address found[4];
	struct egress_rules rules;

	assert_int_equal(hosts_file_find(text, "a.test", found, 4), 2);
	assert_int_equal(found[0].bytes[0], 10);
	assert_int_equal(found[1].family, AF_INET6);
	assert_int_equal(hosts_file_find(text, "a.test", found, 1), 1);
	assert_int_equal(hosts_file_find(text, "c.test", found, 4), 0);

	assert_ok(parse(arena, "a.test", NULL, &rules, err));
	hosts_file_without_allowed(text, &rules, &filtered);
	assert_string_equal(buffer_text(&filtered), "127.0.0.1 localhost\n10.0.0.1 b.test\n");
}

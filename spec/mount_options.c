#include "spec/mount_options.h"

bool option_is_among(const char *option, const char *words)
{
	while (*words) {
		size_t length = strcspn(words, " ");
		if (strncmp(option, words, length) == 0 &&
		    (!option[length] || words[length - 1] == '='))
			return true;
		words += length + (words[length] == ' ');
	}
	return false;
}

const char *mount_find_option(const struct oci_mount *mount, const char *words)
{
	for_each(option, mount->options)
		if (option_is_among(*option, words))
			return *option;
	return NULL;
}

static const char *last_option(const struct oci_mount *mount, const char *words)
{
	for (size_t i = mount->options.count; i-- > 0;)
		if (option_is_among(mount->options.items[i], words))
			return mount->options.items[i];
	return NULL;
}

bool mount_is_read_only(const struct oci_mount *mount, bool with_submounts)
{
	const char *recursive = last_option(mount, "rro rrw");

	if (recursive)
		return text_is(recursive, "rro");
	return text_is(last_option(mount, "ro rw"), "ro") &&
	       !(with_submounts && string_list_has(&mount->options, "rbind"));
}

bool mount_is_idmapped(const struct oci_mount *mount)
{
	return mount_find_option(mount, "idmap ridmap") || mount->uid_mappings.count;
}

static void filter_options(struct arena *arena, struct oci_mount *mount, const char *words,
			   bool keep)
{
	string_list kept = {};

	for_each(option, mount->options)
		if (option_is_among(*option, words) == keep)
			*array_push(arena, &kept) = *option;
	mount->options = kept;
}

void mount_drop_options(struct arena *arena, struct oci_mount *mount, const char *words)
{
	filter_options(arena, mount, words, false);
}

void mount_keep_options(struct arena *arena, struct oci_mount *mount, const char *words)
{
	filter_options(arena, mount, words, true);
}

void mount_add_options(struct arena *arena, struct oci_mount *mount, const char *words)
{
	const string_list added = split_words(arena, words);

	for_each(word, added)
		if (!string_list_has(&mount->options, *word))
			*array_push(arena, &mount->options) = *word;
}

void mount_restrict(struct arena *arena, struct oci_mount *mount, enum mount_restriction what)
{
	static const struct {
		const char *flag, *with_submounts, *undoing;
	} restrictions[] = {
		[RESTRICT_WRITES] = {"ro", "ro rro", "rw rrw defaults"},
		[RESTRICT_SET_ID] = {"nosuid", "nosuid rnosuid", "suid rsuid defaults"},
		[RESTRICT_DEVICES] = {"nodev", "nodev rnodev", "dev rdev defaults"},
		[RESTRICT_PROGRAMS] = {"noexec", "noexec rnoexec", "exec rexec defaults"},
	};
	bool recursive = string_list_has(&mount->options, "rbind");

	mount_drop_options(arena, mount, restrictions[what].undoing);
	mount_add_options(arena, mount,
			  recursive ? restrictions[what].with_submounts : restrictions[what].flag);
}

void mount_split_options(struct arena *arena, struct oci_mount *mount)
{
	string_list split = {};

	for_each(option, mount->options) {
		const char *start = *option;
		bool quoted = false;
		/* An SELinux context has commas of its own, in quotes. */
		for (const char *at = start; *at; at++) {
			quoted ^= *at == '"';
			if (*at == ',' && !quoted) {
				*array_push(arena, &split) = arena_copy(arena, start, at - start);
				start = at + 1;
			}
		}
		*array_push(arena, &split) = start;
	}
	mount->options = split;
}

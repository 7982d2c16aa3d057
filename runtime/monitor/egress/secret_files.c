#include "runtime/monitor/egress/secret_files.h"

#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "runtime/state/secrets.h"

/* Debian's and Alpine's, Red Hat's, and SUSE's. */
static const char *const hosts_authorities[] = {"/etc/ssl/certs/ca-certificates.crt",
						"/etc/pki/tls/certs/ca-bundle.crt",
						"/etc/ssl/ca-bundle.pem"};

int secret_file_copy(const char *path, size_t limit, struct error *err)
{
	auto_close int file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
	struct stat about;

	if (file < 0 || fstat(file, &about) < 0)
		return fail(err, file < 0 ? file : -errno, "open %s", path);
	if (!S_ISREG(about.st_mode))
		return refuse(err, "%s is not a regular file", path);
	if (about.st_size == 0)
		return refuse(err, "%s is empty", path);
	if ((size_t)about.st_size > limit)
		return refuse(err, "%s is larger than %zuK", path, limit >> 10);

	auto_close int copy = memfd_create("copy", MFD_CLOEXEC);
	if (copy < 0 || sendfile(copy, file, NULL, about.st_size) != about.st_size)
		return fail(err, errno ? -errno : -EIO, "read %s", path);
	return take_fd(&copy);
}

static int keep(struct secret_files *files, int fd)
{
	if (fd >= 0)
		files->fds[files->count++] = fd;
	return fd < 0 ? fd : 0;
}

/* An empty one for NULL. */
static int keep_authorities(struct secret_files *files, const char *path, struct error *err)
{
	int fd = path ? secret_file_copy(path, AUTHORITIES_MAX_BYTES, err)
		      : or_errno(memfd_create("copy", MFD_CLOEXEC));

	return fd < 0 && !path ? fail(err, fd, "make a file in memory") : keep(files, fd);
}

static int open_all(struct secret_files *files, const struct container *container,
		    struct error *err)
{
	const struct profile *profile = container->profile;
	const char *of_host = NULL;
	int result =
		keep(files, open_at(container->dir, IDENTITY_FILE, O_RDWR | O_CREAT))
			?: keep(files, open_at(container->dir, TRUST_FILE, O_WRONLY | O_TRUNC));

	if (result < 0)
		return fail(err, result, "open the relay's certificates");
	for_each_in_array(path, hosts_authorities)
		if (!of_host && access(*path, R_OK) == 0)
			of_host = *path;
	if (keep_authorities(files, of_host, err) < 0 ||
	    keep_authorities(files, profile->egress_ca, err) < 0)
		return err->code;
	if (profile->inject_headers.count > MAX_INJECTED_HOSTS)
		return refuse(err, "injectHeaders has too many hosts");
	for_each(entry, profile->inject_headers)
		if (keep(files, secret_file_copy(entry->value, HEADER_FILE_MAX_BYTES, err)) < 0)
			return fail_within(err, "the headers for %s", entry->key);
	return 0;
}

int secret_files_open(struct secret_files *files, const struct container *container,
		      struct error *err)
{
	if (!files->count)
		return open_all(files, container, err);
	lseek(files->fds[EGRESS_FD_TRUST - EGRESS_FD_IDENTITY], 0, SEEK_SET);
	return 0;
}

void secret_files_close(struct secret_files *files)
{
	while (files->count)
		close_fd(&files->fds[--files->count]);
}

# What the scripts share: where things are, and how they fail, get root and install packages.
# shellcheck shell=bash

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build=$(realpath -m "${RUNCAGE_BUILD:-$top/build}")
cache=${RUNCAGE_CACHE:-/var/tmp/runcage-cache}
export PATH=$PATH:/usr/sbin:/sbin

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Prints the comment at the head of the script.
usage() {
	sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
	exit 2
}

need() {
	local program
	for program; do
		command -v "$program" >/dev/null ||
			die "$program is missing; scripts/test installs what the tests need"
	done
}

as_root() {
	if [ "$EUID" = 0 ]; then
		"$@"
		return
	fi
	command -v sudo >/dev/null || die "this needs root, and there is no sudo"
	sudo --preserve-env="CI$(compgen -e RUNCAGE_ | sed 's/^/,/' | tr -d '\n')" env "PATH=$PATH" "$@"
}

# Starts the calling script again through sudo, unless it already runs as root.
become_root() {
	[ "$EUID" != 0 ] || return 0
	as_root "$0" "$@"
	exit
}

# Root runs what is in the cache, so nobody else may have made it or be able to write to it.
check_cache() {
	mkdir -p "$cache" 2>/dev/null || true
	[ ! -L "$cache" ] || die "$cache is a link; set RUNCAGE_CACHE to a folder"
	[ -n "$(find "$cache" -maxdepth 0 \( -uid 0 -o -uid "$EUID" \) ! -perm /022)" ] ||
		die "$cache is another user's, or others can write to it; remove it or set RUNCAGE_CACHE"
}

# cached PATH KEY COMMAND...: runs COMMAND, which makes PATH, unless it has been made for this KEY.
# Of several callers at once, one does the work and the others wait for it.
cached() {
	local stamp=$1.stamp key=$2
	shift 2
	umask 022
	check_cache
	[ "$(cat "$stamp" 2>/dev/null)" != "$key" ] || return 0
	mkdir -p "${stamp%/*}"
	(
		flock 9
		[ "$(cat "$stamp" 2>/dev/null)" != "$key" ] || exit 0
		rm -f "$stamp"
		"$@" 9>&-
		echo "$key" >"$stamp"
	) 9>"$stamp.lock"
}

# The address of the Debian mirror that apt already uses.
debian_mirror() {
	local mirror
	# shellcheck disable=SC2016  # $(REPO_URI) is apt's own placeholder
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[ -n "$mirror" ] || die "apt knows no Debian mirror; run apt-get update"
	echo "$mirror"
}

# Prints the names in the lists scripts/packages/LIST that exist.
listed_packages() {
	local list
	for list; do
		[ ! -f "$top/scripts/packages/$list" ] || sed 's/#.*//' "$top/scripts/packages/$list"
	done | xargs -rn 1 | sort -u
}

# Installs what is missing of the named lists.
install_packages() {
	local missing
	mapfile -t missing < <(comm -23 <(listed_packages "$@") \
		<(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u))
	[ ${#missing[@]} = 0 ] || as_root "$top/scripts/lib/apt-install" "${missing[@]}"
}

# The folders of tests/ that hold pytest files.
pytest_suites() { find "$top/tests" -mindepth 2 -name 'test_*.py' -printf '%P\n' | cut -d/ -f1 | sort -u; }

# collect_tests PYTEST_ARGS...: prints the files that hold the chosen tests, and runs none of them.
collect_tests() {
	local found status=0
	found=$(RUNCAGE_TMP=/nonexistent /usr/bin/python3 -B -m pytest --collect-only "$@" --verbosity=-1) ||
		status=$?
	[[ $status = [05] ]] || die "pytest cannot collect the tests:"$'\n'"$found"
	sed -n 's/::.*//p' <<<"$found" | uniq
}

# The names in tool("...") in these Python files and folders.
tools_named_in() {
	grep -rhoP --include='*.py' "\\btool\\([\"']\\K\\w+" "$@" | sort -u
}

# Those of these suites, and of the helpers that all of them share.
tools_of() {
	local suite
	for suite; do
		[ "$suite" != lint ] || echo eslint
		[[ $suite = lint || $suite = unit ]] ||
			tools_named_in "$top/tests/$suite" "$top/tests/harness" "$top"/tests/*.py
	done | sort -u
}

# A tool that cannot be had shows as a skip in each test that needs it, or in CI as a failure.
fetch_tools_of() {
	local name
	for name in $(tools_of "$@"); do
		as_root "$top/scripts/fetch-tools" "$name" >/dev/null &
		# That one takes as long as all the others, and shares nothing with them.
		[ "$name" = devbox ] || wait $! || true
	done
	wait
}

# Configures once, and runs make in the build folder.
build_runcage() {
	[ -x "$top/configure" ] || (cd "$top" && ./autogen.sh)
	mkdir -p "$build"
	[ -f "$build/Makefile" ] || (cd "$build" && "$top/configure" -q --enable-werror)
	make -s -C "$build" -j"$(nproc)"
}

# shellcheck shell=bash
heading "One bundle under two profiles"
cat <<'END'
The bundle's config asks for the host's network, a writable root and some capabilities, and sets no
limits. Under "oci" it gets them, as it would from runc. "untrusted" is the default.

END

make_bundle bundle '
	.process.args = ["sh", "/misbehave"]
	| .root.readonly = false
	| .process.capabilities[] += ["CAP_SYS_CHROOT"]
	| .linux.namespaces |= map(select(.type != "network"))'
cat >bundle/rootfs/misbehave <<'END'
try() {
	if message=$("$@" 2>&1); then echo "worked"; else echo "${message##*: }"; fi
}
try wget -q -O /dev/null http://127.0.0.1:8080/secret
try touch /bin/planted
try chroot / true
(for i in $(seq 400); do sleep 60 >/dev/null & echo "$i started"; done) 2>/dev/null | tail -n 1
END

mkdir www
echo hunter2 >www/secret
busybox httpd -p 127.0.0.1:8080 -h www

echo '$ runcage --profile oci run --bundle bundle demo'
runcage --profile oci run --bundle bundle demo >oci.txt
echo '$ runcage run --bundle bundle demo'
runcage run --bundle bundle demo >untrusted.txt

printf '%s\n' "Reach a server on the host" "Write to the root" "Call chroot" "Start 400 processes" >tries
printf '\n%-29s %-26s %s\n' "The script tries to" untrusted oci
paste tries untrusted.txt oci.txt | awk -F '\t' '{ printf "%-29s %-26s %s\n", $1, $2, $3 }'

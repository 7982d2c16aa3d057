# shellcheck shell=bash
heading "One command, no image"
echo "A script gets a file, and its result comes back with a verdict."
echo

printf '%s\n' 12 18 12 >prices.txt
cat >total.py <<'END'
total = sum(int(line) for line in open("prices.txt"))
print(total)
open("total.txt", "w").write(f"{total}\n")
END
echo '$ runcage sandbox --json --input total.py --input prices.txt --output out -- python3 total.py'
runcage sandbox --json --input total.py --input prices.txt --output out -- python3 total.py | jq .
show cat out/total.txt

printf '\nCode that goes wrong, with --timeout 2s --memory 128M --disk 32M:\n\n'
printf '%-30s %-14s %-14s %s\n' "The code" status "code or signal" "limits hit, calls denied"
misbehave() {
	{ runcage sandbox --json --timeout 2s --memory 128M --disk 32M -- "${@:2}" </dev/null || true; } |
		jq -r --arg what "$1" '[$what, .status, .exit_code // .signal,
			(.limits_hit + .denied_syscalls | join(" "))] | @tsv' |
		awk -F '\t' '{ printf "%-30s %-14s %-14s %s\n", $1, $2, $3, $4 }'
}
misbehave "loops for ever" python3 -c 'while True: pass'
misbehave "hogs memory" python3 -c 'b"x" * 2**30'
misbehave "has a child that hogs memory" sh -c 'python3 -c "b\"x\" * 2**30"; true'
# shellcheck disable=SC2016
misbehave "starts 400 processes" sh -c 'for i in $(seq 400); do sleep 60 & done'
misbehave "fills the disk" cp /dev/zero zeros
misbehave "floods its output" head -c 100M /dev/zero
misbehave "crashes" python3 -c 'import ctypes; ctypes.string_at(0)'
misbehave "makes a user namespace" unshare --user true
misbehave "is not there" pyhton3

# shellcheck shell=bash
# Tools: criu
heading "An idle container costs no memory"
cat <<'END'
Python holds 200 MiB and a counter, and has a file open in /tmp. `pause` writes all of it to disk.

END

program='
import signal
ballast, count, log = b"x" * (200 << 20), 0, open("/tmp/log", "w")
def on_signal(*_):
    global count
    count += 1
    print(count, file=log, flush=True)
    print("count:", count, " /tmp/log:", *open("/tmp/log").read().split(), flush=True)
signal.signal(signal.SIGUSR1, on_signal)
on_signal()
while True:
    signal.pause()'
# shellcheck disable=SC2016 # jq's variable
make_bundle bundle --arg program "$program" '
	.process.args = ["/usr/bin/python3", "-c", $program]
	| .mounts += [{destination: "/usr", type: "bind", source: "/usr", options: ["rbind", "ro"]}]'
ln -s usr/lib usr/lib64 bundle/rootfs

resident() { awk '/^VmRSS/ { printf "%.1f MiB", $2 / 1024 }' "/proc/$1/status"; }

mkfifo output
runcage run --detach --bundle bundle idle >output </dev/null 2>&1 &
exec 3<output
wait $!
head -n 1 <&3
echo "Python has $(resident "$(runcage state idle | jq .pid)")."

show runcage pause idle
runcage state idle | jq -c '{status, pid, annotations}'
keeper=$(jq .hibernation.holder.pid /run/runcage/idle/state.json)
awk '/^Private/ { sum += $2 } END { print "What is left, a keeper of its streams, has", sum, "KiB of its own." }' \
	"/proc/$keeper/smaps_rollup"

show runcage resume idle
show runcage kill idle USR1
head -n 1 <&3
runcage delete --force idle

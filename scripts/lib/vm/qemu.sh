# The virtual machine's hardware, and whether KVM can run it. Needs common.sh.
# shellcheck shell=bash

hardware=(-machine q35 -cpu Westmere -smp 2 -m 3G -nodefaults -nic none -display none -no-reboot)
kernel_options=(console=ttyS0 quiet mitigations=off panic=-1 init_on_alloc=0 tsc=reliable
	cryptomgr.notests nokaslr randomize_kstack_offset=off nowatchdog hardened_usercopy=off
	rcupdate.rcu_expedited=1)
# One thread runs both cores. With two, one core can keep a stale translation of code that the
# kernel is patching on the other, as it does for the first cgroup of a kind, and the guest panics.
emulation=tcg,thread=single
# Under a KVM that works, the kernel needs less than one of these.
kvm_seconds=5

# kernel_starts ACCELERATOR KERNEL SECONDS: whether it gets as far as missing its root in that time.
kernel_starts() {
	local console
	console=$(timeout --foreground --kill-after 2 "$3" qemu-system-x86_64 -accel "$1" "${hardware[@]}" \
		-kernel "$2" -append "${kernel_options[*]}" -serial stdio </dev/null 2>&1) || true
	[[ $console = *"Unable to mount root"* ]]
}

# Inside another virtual machine, /dev/kvm often exists and yet a guest hangs, so only a try tells.
try_kvm() {
	if kernel_starts kvm "$1" $kvm_seconds; then
		echo kvm
	else
		echo "vm: KVM does not work here, so the machine is emulated" >&2
		echo "$emulation"
	fi >"$1.accelerator"
}

# best_accelerator KERNEL: prints the value for -accel. It is kept until the host boots again.
best_accelerator() {
	if [[ ${RUNCAGE_KVM:-} = 0 || ! -e /dev/kvm ]]; then
		echo "$emulation"
		return
	fi
	cached "$1.accelerator" "$(cat /proc/sys/kernel/random/boot_id)" try_kvm "$1"
	cat "$1.accelerator"
}

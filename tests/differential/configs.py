"""Seeded changes to a config, each within what both runc and this host can do."""

CAPABILITIES = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_KILL", "CAP_SETUID",
                "CAP_SETGID", "CAP_NET_RAW", "CAP_SYS_ADMIN", "CAP_SYS_PTRACE", "CAP_BPF"]
FLAGS = ["ro", "rw", "nosuid", "suid", "nodev", "dev", "noexec", "exec", "nodiratime",
         "nosymfollow"]
TIMES = ["noatime", "relatime", "strictatime"]
RECURSIVE_FLAGS = ["rro", "rnosuid", "rnodev", "rnoexec", "rnosymfollow"]
RLIMITS = {"RLIMIT_NOFILE": (64, 2048), "RLIMIT_LOCKS": (0, 4096), "RLIMIT_CPU": (60, 600),
           "RLIMIT_FSIZE": (1 << 20, 1 << 30), "RLIMIT_STACK": (1 << 20, 8 << 20)}


def some(random, choices, most=None):
    return random.sample(list(choices), random.randint(0, most or len(choices)))


def user(random, bundle, volume):
    bundle.process["user"] = {"uid": random.choice([0, 1, 1000, 65534]),
                              "gid": random.choice([0, 5, 1000]),
                              "additionalGids": some(random, [3, 20, 1000, 4000])}
    if random.random() < 0.5:
        bundle.process["user"]["umask"] = random.randrange(0o1000)


def capabilities(random, bundle, volume):
    bounding = some(random, CAPABILITIES)
    permitted = some(random, bounding)
    inheritable = some(random, permitted)
    bundle.process["capabilities"] = {
        "bounding": bounding, "permitted": permitted, "effective": some(random, permitted),
        "inheritable": inheritable, "ambient": some(random, inheritable)}
    bundle.process["noNewPrivileges"] = random.random() < 0.5


def environment(random, bundle, volume):
    entries = ["A=1", "A=2", "EMPTY=", "HOME=/tmp", "SPACE=a b", "ÜBER=é", "EQUALS=a=b"]
    bundle.process["env"] += some(random, entries)
    bundle.process["cwd"] = random.choice(["/", "/etc", "/home/agent/", "/made/for/it"])
    bundle.config["hostname"] = random.choice(["a", "host.example.test"])
    bundle.config["domainname"] = random.choice(["", "example.test"])


def limits(random, bundle, volume):
    bundle.process["rlimits"] = []
    # Go changes its own limit on files, so runc's is only comparable when it is set.
    for name in sorted({"RLIMIT_NOFILE", *some(random, RLIMITS)}):
        soft, hard = sorted(random.randint(*RLIMITS[name]) for _ in range(2))
        bundle.process["rlimits"].append({"type": name, "soft": soft, "hard": hard})
    bundle.process["oomScoreAdj"] = random.randint(0, 1000)


def scheduling(random, bundle, volume):
    bundle.process["scheduler"] = {"policy": random.choice(["SCHED_OTHER", "SCHED_BATCH"]),
                                   "nice": random.randint(0, 5)}
    bundle.process["ioPriority"] = {"class": "IOPRIO_CLASS_BE", "priority": random.randint(0, 7)}
    bundle.linux["personality"] = {"domain": random.choice(["LINUX", "LINUX32"])}


def resources(random, bundle, volume):
    memory = random.randint(64, 512) << 20
    choices = {
        "memory": {"limit": memory, "reservation": memory // 2, "swap": 2 * memory},
        "cpu": {"shares": random.randint(2, 10000), "period": random.choice([50000, 100000]),
                "quota": random.randint(50000, 200000), "cpus": "0"},
        "pids": {"limit": random.choice([-1, 100, 4096])},
    }
    bundle.resources.update({name: choices[name] for name in some(random, choices)})


def namespaces(random, bundle, volume):
    for kind in some(random, ["ipc", "network"]):
        bundle.without_namespace(kind)
    for kind in some(random, ["cgroup", "time"]):
        bundle.namespace(kind)


def binds(random, bundle, volume):
    for number in range(random.randint(1, 3)):
        options = [random.choice(["bind", "rbind"]), *some(random, FLAGS, 3),
                   *some(random, TIMES, 1), *some(random, RECURSIVE_FLAGS, 1),
                   *some(random, ["private", "rprivate", "unbindable"], 1)]
        source = random.choice([volume, volume / "file"])
        kind = random.choice(["bind", "none"])
        bundle.mount(f"/mnt/{source.name}{number}", kind, source, *options)


def file_systems(random, bundle, volume):
    for path in some(random, ["/tmp", "/scratch/deep", "/home"]):
        options = [*some(random, FLAGS, 3), *some(random, TIMES, 1),
                   *some(random, ["size=1m", "mode=750", "nr_inodes=500"])]
        bundle.mount(path, "tmpfs", "tmpfs", *options)


def paths(random, bundle, volume):
    bundle.config["root"]["readonly"] = random.random() < 0.5
    bundle.linux["maskedPaths"] += some(random, ["/etc/group", "/root", "/proc/cmdline", "/absent"])
    bundle.linux["readonlyPaths"] += some(random, ["/etc", "/dev/shm", "/absent"])
    bundle.linux["rootfsPropagation"] = random.choice(["", "rprivate"])


def devices(random, bundle, volume):
    for name, major, minor in some(random, [("kmsg", 1, 11), ("net/tun", 10, 200)]):
        bundle.linux.setdefault("devices", []).append({
            "path": f"/dev/{name}", "type": "c", "major": major, "minor": minor,
            "fileMode": random.choice([0o600, 0o666]), "uid": 0, "gid": random.choice([0, 5])})
        bundle.resources["devices"].append({"allow": True, "type": "c", "major": major,
                                            "minor": minor, "access": random.choice(["r", "rwm"])})


def seccomp(random, bundle, volume):
    rule = {"names": ["sethostname", "swapon"], "action": "SCMP_ACT_ERRNO"}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}


CHANGES = [user, capabilities, environment, limits, scheduling, resources, namespaces, binds,
           file_systems, paths, devices, seccomp]


def vary(random, bundle, volume):
    for change in CHANGES:
        if random.random() < 0.5:
            change(random, bundle, volume)

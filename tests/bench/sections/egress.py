"""What egress and an audit log add to a sandbox's start, and a download through egress"""

import contextlib
from collections.abc import Callable
from functools import partial

from bench import WALL, Bench, Sample, Target
from harness import program
from harness.site import Site


def run(bench: Bench) -> None:
    def sandbox(*args: object) -> Callable[[], Sample]:
        return partial(bench.timed, *bench.runcage.argv("sandbox", *args))

    site = bench.cleanup.enter_context(contextlib.closing(Site(bench.folder / "site")))
    bench.cleanup.enter_context(site.as_resolver())
    allow = ["--allow-host", "allowed.test", "--allow-private", site.range]
    bench.compare(
        "`sandbox -- true`",
        {"plain": sandbox("--", "true"), "egress": sandbox(*allow, "--", "true"),
         "audit": sandbox("--audit", bench.folder / "audit.jsonl", "--", "true")},
        [Target(WALL, "plain", 1.5, "egress"), Target(WALL, "plain", 1.5, "audit")])

    curl = [program("curl"), "-fso", "/dev/null", "--noproxy", "*", "allowed.test/mebibytes/1024"]
    caged = bench.runcage.argv("sandbox", *allow, "--", *curl)
    bench.compare(
        "curl of 1 GiB from a server on loopback, with the sandbox's start",
        {"runcage": partial(bench.timed, *site.enter(), *caged),
         "direct": partial(bench.timed, *site.enter(), *curl)},
        [Target(WALL, "direct", 2)], rounds=10)

    (bench.folder / "headers").write_text("Authorization: Bearer key\n")
    certificate = site.public / "certificate.pem"
    inject = ["--inject-header", f"allowed.test={bench.folder}/headers", "--egress-ca", certificate,
              "--allow-private", site.range]
    bench.compare("`sandbox -- true`", {"injected header": sandbox(*inject, "--", "true"),
                                        "egress": sandbox(*allow, "--", "true")}, rounds=50)
    curl[-1] = f"https://{curl[-1]}"
    caged = bench.runcage.argv("sandbox", *inject, "--", *curl)
    bench.compare(
        "The same download over TLS, with an injected header",
        {"runcage": partial(bench.timed, *site.enter(), *caged),
         "direct": partial(bench.timed, *site.enter(), *curl, "--cacert", certificate)},
        [Target(WALL, "direct", 1 / 0.4)], rounds=10)

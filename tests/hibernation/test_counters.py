"""The counts in the state root, which outlast the containers."""

import json

from harness.checkpoint import count, hibernate, start_counter


def counters(runtime):
    return json.loads((runtime.root / ".counters").read_text())


def test_hibernations_wakes_and_failures_are_counted(runtime, bundle, criu):
    file = runtime.root / ".counters"
    container = start_counter(runtime, bundle)
    assert not file.exists()
    runtime.fails("--criu", "/bin/false", "pause", "--hibernate", container.id)
    assert counters(runtime) == {"version": 1, "failedHibernations": 1}

    file.write_text('{"version": 1, "hibernations": 9, "ofALaterRelease": 7}')
    runtime("--criu", criu, "pause", "--hibernate", container.id)
    runtime.fails("--criu", "/bin/false", "resume", container.id)
    container("resume")
    count(container, 1)
    found = counters(runtime)
    expected = {"hibernations": 10, "failedWakes": 1, "wakes": 1, "ofALaterRelease": 7}
    assert expected.items() <= found.items()
    assert found["wakeMs"] > 0
    for ms in 50, 100, 250, 500, 1000, 2500, 10000:
        assert found[f"wakesWithin{ms}Ms"] == (found["wakeMs"] <= ms)

    file.write_text('{"version": 2}')
    hibernate(container)
    assert counters(runtime) == {"version": 2}
    file.write_text("damaged" * 100)
    container("resume")
    container("delete", "--force")
    assert counters(runtime)["wakes"] == 1

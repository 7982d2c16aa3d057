"""An image while sandboxes use it."""

import pytest

from harness.images import busybox_image, file, opaque, symlink, whiteout


def version(store, text):
    return busybox_image(store.new_folder(), [file("version", text)])


def test_an_image_in_use_cannot_be_deleted(store):
    store.pull(version(store, "1"), "app")
    store.runtime("session", "open", "--image", "app", "worker")
    (user,) = store.list()["app"]["used_by"]
    assert "worker" in user
    assert f"image app is in use by {user}\n" in store.runtime.fails("image", "delete", "app")
    store.runtime("delete", "--force", "worker")
    store.runtime("image", "delete", "app")
    assert store.entries() == []


def test_pulling_a_name_again_leaves_a_session_its_layers(store):
    runtime = store.runtime
    store.pull(version(store, "old"), "app")
    old = store.layers("app")[1]
    runtime("session", "open", "--image", "app", "worker")
    store.pull(version(store, "new"), "app")
    assert runtime("sandbox", "--image", "app", "cat", "/version").stdout == "new"
    assert runtime("session", "exec", "worker", "--", "cat", "/version").stdout == "old"
    assert old.exists()
    runtime("delete", "--force", "worker")
    assert list(store.list()) == ["app"] and not old.exists()


def test_a_missing_program_is_said_to_be_missing_from_the_image(store, tmp_path):
    (tmp_path / "own/bin").mkdir(parents=True)
    for name in "python3", "mine":
        (tmp_path / "own/bin" / name).touch(0o755)
    env = {"PATH": f"{tmp_path}/own/bin:/usr/sbin:/usr/bin"}
    store.pull(version(store, "1"), "app")
    store.runtime("session", "open", "--image", "app", "worker")
    assert "--mount" in store.runtime.fails("sandbox", "mine", env=env)
    for line in ("sandbox --image app python3", "session exec worker -- python3",
                 "session open --image app --python other"):
        assert store.runtime.fails(*line.split(), env=env).endswith(
            "python3: not found in the image app\n")


def test_ended_leases_do_not_pile_up(store):
    reference = version(store, "1")
    for _ in range(4):
        store.runtime("sandbox", "--image", reference, "true")
    assert len(list(store.path.glob("contents/*/leases/*"))) <= 1
    store.runtime("image", "delete", reference)


def test_users_are_those_of_the_top_layer_through_its_links(store):
    users = "#x:x:1:1\nshort\napp:x:70:71::/srv:/bin/sh\nbig:x:70000:1\n"
    store.pull(busybox_image(
        store.new_folder(), [whiteout("etc/passwd"), symlink("etc/passwd", "/users"),
                             file("users", users), file("etc/group", "staff:x:50:\n")]), "app")

    def ids(user):
        return store.runtime("sandbox", "--image", "app", "--user", user, "sh", "-c",
                             "echo $(id -u):$(id -g)").stdout.strip()

    assert [ids(user) for user in ("app", "70", "app:staff", "9", "9:8", "root")] == [
        "70:71", "70:71", "70:50", "9:0", "9:8", "0:0"]
    for user, cause in (("agent", 'no user "agent"'), ("app:none", 'no group "none"'),
                        ("big", "from 0 to 65535")):
        assert cause in store.runtime.fails("sandbox", "--image", "app", "--user", user, "true")


@pytest.mark.parametrize("whose", ["store", "users_store"])
def test_what_upper_layers_hide_stays_hidden_in_a_sandbox(request, whose):
    store = request.getfixturevalue(whose)
    reference = busybox_image(
        store.new_folder(), [file("t/emptied/old"), file("t/remade/old"), file("t/removed")],
        [opaque("t/emptied"), file("t/emptied/new"), whiteout("t/remade"), file("t/remade/new"),
         whiteout("t/removed")])
    found = store.runtime("sandbox", "--image", reference, "find", "/t", "!", "-type", "d").stdout
    assert sorted(found.split()) == ["/t/emptied/new", "/t/remade/new"]


@pytest.mark.parametrize("whose", ["store", "users_store"])
def test_the_config_holds_in_a_sandbox(request, whose):
    store = request.getfixturevalue(whose)
    reference = busybox_image(store.new_folder(), Env=["PATH=/bin", "A=b c", "broken"],
                              WorkingDir="home/../home/agent/", User="agent")
    output = store.runtime("sandbox", "--image", reference, "sh", "-c", 'echo "$A" $PWD $(id -u)')
    assert output.stdout == "b c /home/agent 1000\n"

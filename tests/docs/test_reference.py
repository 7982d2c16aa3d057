"""The man pages, the completions and the links agree with the program and with each other."""

import functools
import re

import pytest

from docs.pages import PAGES, prose_of
from harness import BUILD, TOP, execute, program

# These take the options of other commands too, and their pages say so.
BORROWED = {("session", "open"): ["sandbox"], ("pool", "create"): ["session", "sandbox"],
            ("mcp",): ["session", "sandbox"]}


@functools.cache
def help_of(command):
    return execute(BUILD / "runcage", *command, "--help").stdout


def subcommands_of(command):
    listing = help_of(command).partition("\nCommands:\n")[2].partition("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def commands(command=()):
    yield command
    for name in subcommands_of(command):
        yield from commands((*command, name))


def options_of(command):
    rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)", help_of(command), re.M)
    return {name for row in rows for name in row if name}


def page_of(command):
    return (TOP / "man" / ("-".join(["runcage", *command[:1]]) + ".1.md")).read_text()


def described_in(page):
    """The options of the synopsis, and those that have an entry."""
    terms = re.findall(r"^\*\*runcage [a-z].*$|^.*(?=\n: )", page, re.M)
    return set(re.findall(r"\*\*(--?[a-z][\w-]*)\*\*", " ".join(terms)))


def test_each_command_and_option_is_in_its_page():
    assert ("pool", "claim") in commands() and "-d" in options_of(("run",))
    for command in commands():
        page = page_of(command)
        assert subcommands_of(command) or f"**runcage {' '.join(command)}**" in page
        assert not command or f"**{command[0]}**" in page_of(())
        described = described_in(page).union(
            *(described_in(page_of((other,))) for other in BORROWED.get(command, [])))
        assert options_of(command) - described - {"-h", "--help"} == set(), command


def test_no_page_describes_an_option_that_its_command_lacks():
    for name in (), *((name,) for name in subcommands_of(())):
        real = set().union(*map(options_of, commands(name) if name else [()]))
        assert described_in(page_of(name)) - real == set(), name


def test_the_commands_in_running_text_exist():
    for path in PAGES:
        for _, span in re.findall(r"(`|\*\*)runcage ([a-z][^`*]*)\1", prose_of(path)):
            command, words = (), span.partition(" -- ")[0].split()
            while words and subcommands_of(command) and re.fullmatch("[a-z]+", words[0]):
                assert words[0] in subcommands_of(command), (path, span)
                command += (words.pop(0),)
            assert {word for word in words if word.startswith("--")} <= options_of(command), span


def anchors_of(path):
    titles = re.findall(r"^#+ (.*)", prose_of(path), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_each_link_leads_somewhere():
    for path in PAGES:
        for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose_of(path)):
            target = path.parent / (target or path.name)
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (path, anchor)
        for name, section in re.findall(r"\*\*([\w-]*runcage[\w-]*)\*\*\((\d)\)", prose_of(path)):
            assert (TOP / f"man/{name}.{section}.md").exists(), path


def test_the_readme_links_to_each_document():
    readme = (TOP / "README.md").read_text()
    for path in TOP.glob("docs/*.md"):
        assert f"(docs/{path.name})" in readme


def in_bash(words):
    return "bash", "-c", (
        f'. "{TOP}/completions/runcage.bash"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
        '_runcage; echo "${COMPREPLY[@]}"'), "bash", *words


def in_zsh(words):
    return program("zsh"), "-fc", (
        'words=("$@"); CURRENT=$#; PREFIX=$words[-1]; _files() { }; '
        'compadd() { print -r - ${(M)found:#$PREFIX*} }; '
        f'() {{ . "{TOP}/completions/_runcage" }}'), "zsh", *words


@pytest.fixture(params=[in_bash, in_zsh])
def complete(request):
    return lambda *words: set(execute(*request.param(["runcage", *words]),
                                      env={"PATH": f"{BUILD}:/usr/bin"}).stdout.split())


def test_each_command_and_option_is_completed(complete):
    for command in commands():
        assert complete(*command, "--") == {name for name in options_of(command) if name[1] == "-"}
        if subcommands_of(command):
            assert complete(*command, "") == set(subcommands_of(command))


def test_values_are_completed(complete, runtime, bundle):
    runtime.create(bundle, id="first")
    root = "--root", runtime.root
    assert complete("--profile", "ne") == {"networked"}
    assert complete(*root, "kill", "fi") == complete(*root, "explain", "") == {"first"}
    assert complete(*root, "delete", "--force", "") == {"first"}
    assert complete(*root, "exec", "--cwd", "") == set()
    assert complete(*root, "pool", "claim", "") == set()
    assert complete("sandbox", "--", "ls", "--") == set()

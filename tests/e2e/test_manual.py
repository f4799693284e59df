"""The README and docs/ name only what exists, and each of their blocks has a test."""

import posixpath
import re
from dataclasses import dataclass

import pytest

import manual
from manual import TOP, cannot_run

pytestmark = pytest.mark.only(identity="rootless", files="layers", streams="pass")

cannot_run("README.md", "make run", "it starts this suite. .ci/run makes these targets")
cannot_run("docs/architecture.md", "operations table", "a diagram")
cannot_run("docs/architecture.md", "tether", "a diagram")
cannot_run("docs/providers.md", "make test-live", "it needs a paid account with a live cloud")
cannot_run("docs/server.md", "[Service]", "it needs systemd to be running the machine")

# Spans that begin so look like Paddock's, and are another program's.
FOREIGN = ("--jinja", "--no-sandbox", "cp -a")
FOREIGN += ("--build-arg", "--network", "--privileged", "--security-opt")  # Docker's.
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


def test_every_block_is_run_by_a_test_or_says_why_not():
    every = {each for page in manual.pages() for each in manual.blocks(page)}
    unclaimed = sorted(f"{each.page}:{each.line}" for each in every - manual.claimed())
    assert not unclaimed, f"see manual.py for how a test claims these: {' '.join(unclaimed)}"


def snippets():
    """Where each span and each line of a shell block is, and its text."""
    for page in manual.pages():
        for span in manual.spans(page):
            if not span.text.startswith(FOREIGN):
                yield f"{page}:{span.line}", span.text.replace("\\|", "|")
        for block in manual.blocks(page, "sh") + manual.blocks(page, "console"):
            pattern = r"^\$ (.*)" if block.language == "console" else r".+"
            for line in re.findall(pattern, block.text.replace("\\\n", ""), re.MULTILINE):
                yield f"{page}:{block.line}", line


def calls(program, text):
    """The words after each mention of the program as a command, up to that command's end."""
    bare = re.sub(r"""'[^']*'|"[^"]*"|(^| )#.*""", " TEXT", text)
    start = rf"(?:^|[(;&|] *| -- )(?:(?:sudo(?: -u \S+)?|env|\w+=\S*) +)*{program}(?= |$)"
    ends = r" -- | \[-- | \| |[;&<>)]"
    return [re.split(ends, bare[each.end() :])[0].split() for each in re.finditer(start, bare)]


@dataclass
class Command:
    actions: set
    flags: set


def command_table(user):
    """As the program itself prints it."""
    overview = user.paddock("--help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    table = {}
    for name in re.findall(r"^  (\S+)", overview, re.MULTILINE):
        text = user.paddock(name, "--help").stdout
        usage = text.splitlines()[0].removeprefix(f"Usage: paddock {name}")
        options = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", text, re.MULTILINE)
        table[name] = Command(
            actions=set(re.findall(r"(?<![\w-])[a-z]+", usage)),
            flags={flag for pair in options for flag in pair} | {"--help", "-h"},
        )
    return table


def unknown_words(table, words):
    """Those of a command line that the table lacks. Capitals stand for the reader's own."""
    if not words or words[0].isupper() or words[0] in ("--help", "--version"):
        return []
    if words[0] not in table:
        return words[:1]
    command, rest = table[words[0]], " ".join(words[1:])
    actions = re.match(r"\[?([a-z|]*)", rest)[1].split("|") if command.actions else []
    unknown = [each for each in actions if each and each not in command.actions]
    return unknown + [flag for flag in FLAG.findall(rest) if flag not in command.flags]


def listed_commands(table):
    """The first column of docs/commands.md, where a lone action goes with the command before."""
    for rows in re.findall(
        r"\| Command \| Does \|\n((?:\|.*\n)+)", manual.prose("docs/commands.md")
    ):
        for cell in re.findall(r"^\| (.*?) \| ", rows, re.MULTILINE):
            spans = [calls("paddock", f"paddock {each}")[0] for each in cell.split("`")[1::2]]
            for words in spans:
                is_action = spans[0][0] in table and words[0] in table[spans[0][0]].actions
                yield [spans[0][0], *words] if is_action else words


def test_every_command_action_and_flag_exists_and_every_command_is_listed(user):
    table = command_table(user)
    every_flag = set().union(*(command.flags for command in table.values()))
    wrong, named = [], set()
    for place, text in snippets():
        is_short_form = text.partition(" ")[0] in table and not re.match(r"\w+ =", text)
        lines = calls("paddock", f"paddock {text}" if is_short_form else text)
        wrong += [(place, word) for words in lines for word in unknown_words(table, words)]
        lone_flags = FLAG.findall(text) if text.startswith("--") else []
        wrong += [(place, flag) for flag in lone_flags if flag not in every_flag]
        named |= {words[0] for words in lines if words}
    listed = list(listed_commands(table))
    wrong += [("docs/commands.md", word) for each in listed for word in unknown_words(table, each)]
    assert not wrong
    assert {words[0] for words in listed} == table.keys() <= named

    mistakes = "paddock stauts; A=b paddock env aprove --cold -- ls --all | paddock diff -x 'a --b'"
    found = [unknown_words(table, words) for words in calls("paddock", mistakes)]
    assert found == [["stauts"], ["aprove", "--cold"], ["-x"]]


def test_the_interactive_shell_has_just_the_commands_that_are_listed(user):
    listed = set(
        re.findall(
            r"`(/[a-z-]+)",
            manual.prose("docs/commands.md").partition("| Input |")[2].partition("\n\n")[0],
        )
    )
    offered = re.findall(r"^ *(/[a-z-]+)", user.paddock(input=b"/help\n").stdout, re.MULTILINE)
    assert listed and listed == set(offered)


def test_every_route_exists(server):
    def plain(path):
        return re.sub(r"{\w+}", "{}", re.sub(r"^W\b", "/v1/workspaces/{workspace}", path))

    paths = server.operator.get("/openapi.json")["paths"]
    routes = {(method.upper(), plain(path)) for path in paths for method in paths[path]}
    routes.add(("GET", "/v1/calls"))  # It is private to the command line, so OpenAPI lacks it.
    named = [
        (place, route[1], plain(route[2]))
        for place, text in snippets()
        if (route := re.match(r"(GET|POST|PUT|PATCH|DELETE) ((?:W\b|/v1/)[^?\s]*)", text))
    ]
    assert named
    assert [each for each in named if each[1:] not in routes] == []


def test_every_make_target_exists():
    targets = set(re.findall(r"^([a-z-]+):", (TOP / "Makefile").read_text(), re.MULTILINE))
    named = {
        (place, word)
        for place, text in snippets()
        for words in calls("make", text)
        for word in words
        # That page is about other projects' Makefiles.
        if re.fullmatch(r"[a-z][a-z-]*", word) and not place.startswith("docs/environments.md")
    }
    assert named
    assert [each for each in named if each[1] not in targets] == []


def anchors(page):
    """As GitHub makes them, which numbers a heading that comes again."""
    headings = re.findall(r"^#+ (.*)", manual.prose(page), re.MULTILINE)
    names = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
    return {f"{name}-{names[:at].count(name)}".removesuffix("-0") for at, name in enumerate(names)}


def test_every_link_anchor_and_path_exists():
    links = [
        (page, target)
        for page in manual.pages()
        for target in re.findall(r"\]\((?!https?:)([^)]+)\)", manual.prose(page))
    ]

    def leads_somewhere(page, target):
        path, _, anchor = target.partition("#")
        path = posixpath.join(posixpath.dirname(page), path) if path else page
        return (TOP / path).exists() and (not anchor or anchor in anchors(path))

    assert links
    assert [link for link in links if not leads_somewhere(*link)] == []
    ours = r"(?<![\w./-])(?:\.ci|bench|data|examples|include|packaging|tests|tools)/[\w./-]+"
    paths = [(place, path) for place, text in snippets() for path in re.findall(ours, text)]
    assert paths
    assert [each for each in paths if not (TOP / each[1]).exists()] == []

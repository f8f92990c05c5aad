"""Parses a shell script with tree-sitter, and corrects what its grammar reads differently from bash."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Range

SUBSTITUTIONS = ("command_substitution", "process_substitution")
STDIN_REDIRECTS = ("heredoc_redirect", "herestring_redirect")
_CHAINS = ("list", "pipeline", "negated_command")
_BASH = Language(tree_sitter_bash.language())
_PREFIX = re.compile(
    rb"(?:(?:time|command|builtin)(?:[ \t]+(?:-p|--))*|coproc(?:[ \t]+\w+(?=\s+[{(]))?)[ \t]+(?![-\s])"
)


class Tree:
    """A script, followed in `text` by the inner scripts that it runs. So one offset names a place in any of them."""

    def __init__(self, text: bytes) -> None:
        self.text = b""
        self.roots: list[Node] = []
        self.nodes: dict[str, list[Node]] = defaultdict(list)
        """By type."""
        self.run_by: dict[Node, list[Node]] = defaultdict(list)
        """The roots of the inner scripts, by the word that runs them."""
        self._starts: list[int] = []
        self.around = cache(self._find_ancestors)
        self.add(text)

    def add(self, script: bytes) -> Node:
        start = len(self.text)
        self.text += script + b"\n"
        root = _parse(self.text, start)
        self._starts.append(start)
        self.roots.append(root)
        for node in _descendants(root):
            self.nodes[node.type].append(node)
        return root

    def root_at(self, at: int) -> Node:
        return self.roots[bisect(self._starts, at) - 1]

    def _find_ancestors(self, at: int) -> list[Node]:
        """Innermost first. A cursor finds them in one descent, where each `parent` would search from the root."""
        root = self.root_at(at)
        cursor, found = root.walk(), [root]
        while cursor.goto_first_child_for_byte(at) is not None and (node := cursor.node) and node.start_byte <= at:
            found.append(node)
        return found[::-1]

    def source(self, node: Node) -> bytes:
        return self.text[node.start_byte : node.end_byte]

    def variable_of(self, node: Node) -> str:
        """The name that an assignment or a `for` loop sets."""
        name = node.child_by_field_name("name") or node.child_by_field_name("variable") or node
        return re.split(rb"\W", self.source(name))[0].decode()

    def quoted_here_document(self, at: int) -> tuple[Node, Node] | None:
        """The delimiter and the body, if the place is in a here-document that expands nothing."""
        body = next((each for each in self.around(at) if each.type == "heredoc_body"), None)
        start = body and body.parent and child(body.parent, "heredoc_start")
        return (start, body) if start and body and re.search(rb"['\"\\]", self.source(start)) else None


def _parse(text: bytes, start: int) -> Node:
    """Parses a copy with corrections, each as long as what it replaces, so that offsets hold for the real text."""
    parser = Parser(_BASH, included_ranges=[Range((0, 0), (text.count(b"\n", start), 0), start, len(text))])
    copy = bytearray(text)
    while True:
        root = parser.parse(parsed := bytes(copy)).root_node
        for at, replacement in _corrections(root, parsed, start):
            copy[at : at + len(replacement)] = replacement
        if copy == parsed:
            return root


def _corrections(root: Node, text: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    def leaf(at: int) -> Node:
        return root.descendant_for_byte_range(at, at + 1) or root

    # tree-sitter misses an expansion that starts an indented line of a here-document.
    for indent in re.compile(rb"(?m)^[ \t]+(?=\$)").finditer(text, start):
        if leaf(indent.end()).type in ("heredoc_body", "heredoc_content"):
            yield indent.end() - 1, b"."
    # It takes `time` and the like for the command, and so a declaration or a loop after them for mere words.
    for prefix in _PREFIX.finditer(text, start):
        name = leaf(prefix.start()).parent
        if name and name.type == "command_name" and name.start_byte == prefix.start():
            yield prefix.start(), b" " * len(prefix[0])
    # It joins a line that starts with a backslash, as `\rm file` does, to the command before it.
    for line in re.compile(rb"\n\\\w").finditer(text, start):
        if leaf(line.start() + 1).type == "word":
            yield line.start() + 1, b"_"
    # It takes `$"text"` for two words.
    for dollar in re.compile(rb'(?<![\\$])\$"').finditer(text, start):
        string = leaf(dollar.start() + 1).parent
        if string and string.type == "string" and string.start_byte == dollar.start() + 1:
            yield dollar.start(), b'".'


def _descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def child(node: Node, kind: str) -> Node | None:
    return next((each for each in node.children if each.type == kind), None)


def word_nodes(command: Node) -> list[Node]:
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    # tree-sitter takes the words after a redirection for more of its targets.
    return nodes + [word for redirect in redirects(command) for word in targets(redirect)[1:]]


def redirects(command: Node) -> list[Node]:
    found = command.children_by_field_name("redirect")
    statement = command.parent
    while statement and statement.type in _CHAINS and statement.end_byte == command.end_byte:
        statement = statement.parent
    if statement and statement.type == "redirected_statement":
        found += statement.named_children[1:]
    return found


def targets(redirect: Node) -> list[Node]:
    return redirect.children_by_field_name("destination") or [redirect]


def redirected(redirect: Node) -> Node | None:
    """The simple command that a redirection is for. For a `while` loop, that is its condition."""
    owner = redirect.parent
    if owner and owner.type == "redirected_statement":
        owner = owner.child_by_field_name("body")
    while owner and owner.type in _CHAINS:
        owner = owner.named_children[-1]
    if owner and owner.type == "while_statement":
        owner = owner.child_by_field_name("condition")
    return owner if owner and owner.type == "command" else None


def commands_of(pipeline: Node) -> Iterator[Node]:
    for each in pipeline.named_children:
        if each.type == "command":
            yield each
        elif each.type in ("pipeline", "redirected_statement"):
            yield from commands_of(each)
        elif each.type == "while_statement":
            yield from list(commands_of(each))[:1]


def unquoted(word: bytes) -> str:
    """A word, or the start of one, as the program gets it if nothing in it is expanded."""

    def inside(part: re.Match[str]) -> str:
        if part["ansi"]:
            return re.sub(r"\\(x[0-7][\da-fA-F]|[01]\d\d|[nt'\"\\])", _ansi_character, part["ansi"])
        return part["single"] or part["escaped"] or re.sub(r'\\([\\"$`])', r"\1", part["double"] or "")

    return _QUOTED.sub(inside, word.decode())


_QUOTED = re.compile(
    r"""\$'(?P<ansi>(?:\\.|[^'\\])*+)'?|'(?P<single>[^']*)'?|\$?"(?P<double>(?:\\.|[^"\\])*+)"?|\\(?P<escaped>.)""",
    re.DOTALL,
)


def _ansi_character(escape: re.Match[str]) -> str:
    return escape[0].encode().decode("unicode_escape")

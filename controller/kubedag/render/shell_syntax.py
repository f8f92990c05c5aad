"""Says what bash does with the text at a place in a script: how it is quoted, what evaluates it, where it is kept."""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import cache
from itertools import dropwhile
from typing import Literal

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from kubedag.render import programs

Quoting = Literal["bare", "double", "single", "ansi", "comment", "unparsed"]
Evaluation = Literal["arithmetic", "name", "indirect", "expanded"]

_NUMERIC_TESTS = {b"-eq", b"-ne", b"-lt", b"-le", b"-gt", b"-ge"}
_NEW_SCRIPT = {"command_substitution", "process_substitution"}
_TAKE_NAMES = {"unset", "read", "mapfile", "readarray", "getopts"}
_QUOTES: dict[str, Quoting] = {
    "raw_string": "single",
    "ansi_c_string": "ansi",
    "string": "double",
    "heredoc_body": "double",
}
_STDIN = ("heredoc_redirect", "herestring_redirect")
_CHAINS = ("list", "pipeline", "negated_command")
_OPEN_EXPANSION = re.compile(rb"\$\(\((?:(?!\)\)).)*$|\$\{\w+:(?![-=+?])[^}]*$")
_OPEN_ARITHMETIC = re.compile(rb"\(\((?:(?!\)\)).)*$|\$\[[^\]]*$", re.DOTALL)


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


class Script:
    def __init__(self, text: bytes) -> None:
        self.text = text
        # A loop in a template can put thousands of values in one command, or through one variable.
        self._around, self._words = cache(self._ancestors), cache(self._unquoted_words)
        self._word_nodes, self.uses = cache(self._find_word_nodes), cache(self._find_uses)
        self._code, self._functions = cache(self._find_code), cache(self._find_functions)
        self.evaluation, self._has = cache(self._find_evaluation), cache(lambda pattern: re.search(pattern, text))
        self._root = _parser().parse(text + b"\n").root_node
        # tree-sitter misses an expansion that starts an indented line of a here-document.
        indents = [each for each in re.finditer(rb"(?m)^[ \t]+(?=\$)", text) if self._in_body(each.end())]
        if indents:
            filled = bytearray(text)
            for each in indents:
                filled[each.end() - 1] = ord(".")
            self._root = _parser().parse(bytes(filled) + b"\n").root_node

    def _in_body(self, at: int) -> bool:
        return self._leaf(at).type in ("heredoc_body", "heredoc_content")

    def _leaf(self, at: int) -> Node:
        return self._root.descendant_for_byte_range(at, at + 1) or self._root

    def _ancestors(self, at: int) -> list[Node]:
        """Innermost first. A cursor finds them in one descent, where each `parent` would search from the root."""
        cursor, found = self._root.walk(), [self._root]
        while cursor.goto_first_child_for_byte(at) is not None and (node := cursor.node) and node.start_byte <= at:
            found.append(node)
        return found[::-1]

    def _text(self, node: Node) -> bytes:
        return self.text[node.start_byte : node.end_byte]

    def quoting(self, at: int) -> Quoting:
        found: Quoting | None = None
        for node in self._around(at):
            if node.type == "comment":
                return "comment"
            if node.type == "ERROR":
                return "unparsed"
            if node.type == "heredoc_body" and not self.quoted_here_document(at):
                before = re.sub(rb"(?s)\\.", b"", self.text[node.start_byte : at])
                if before.count(b"`") % 2:  # tree-sitter does not see these
                    return "unparsed"
            found = found or ("bare" if node.type in (*_NEW_SCRIPT, "expansion") else _QUOTES.get(node.type))
        return found or "bare"

    def quoted_here_document(self, at: int) -> tuple[Node, Node] | None:
        """The delimiter and the body, if the place is in a here-document that expands nothing."""
        body = next((each for each in self._around(at) if each.type == "heredoc_body"), None)
        start = body and body.parent and next((e for e in body.parent.children if e.type == "heredoc_start"), None)
        return (start, body) if start and body and re.search(rb"['\"\\]", self._text(start)) else None

    def _carriers(self, at: int) -> Iterator[Node]:
        """The nodes whose value holds the text. What a command prints is not known, unless it is echo or the like."""
        printed = True
        for around in self._around(at):
            node = around
            if node.type == "do_group" or (node.type in _NEW_SCRIPT and not printed and not self._is_arithmetic(node)):
                return
            if node.type == "heredoc_redirect" and at < self._body_of(node):
                continue
            if node.type == "file_redirect" and at >= _targets(node)[0].end_byte:
                node = _redirected(node) or node
            yield node
            if node.type == "command":
                printed = self._prints_arguments(node)
            elif node.type in _STDIN:
                printed = [self._words(each)[:1] for each in self._readers(node)] == [["cat"]]
            elif node.type in ("pipeline", "file_redirect"):
                printed = False

    def _body_of(self, here_document: Node) -> int:
        bodies = (each.start_byte for each in here_document.children if each.type == "heredoc_body")
        return next(bodies, here_document.end_byte)

    def _is_arithmetic(self, node: Node) -> bool:
        return self.text.startswith((b"((", b"$(("), node.start_byte)

    def _find_evaluation(self, at: int) -> Evaluation | None:
        """How bash itself evaluates what stands at that place, if it does."""
        line = self.text.rfind(b"\n", 0, at) + 1
        if self._leaf(at).type == "heredoc_start":
            return "name"
        for node in self._carriers(at):
            if found := self._evaluation(node, at):
                return found
        # Where tree-sitter gave up, the tree may not show what is open.
        return "arithmetic" if self._root.has_error and _OPEN_EXPANSION.search(self.text, line, at) else None

    def follows_open_arithmetic(self, at: int) -> bool:
        """For text that has no parse, such as the script of another shell."""
        return bool(_OPEN_ARITHMETIC.search(self.text, self.text.rfind(b"\n", 0, at) + 1, at))

    def _evaluation(self, node: Node, at: int) -> Evaluation | None:
        kind, start, text = node.type, node.start_byte, self.text
        if kind == "c_style_for_statement":
            body = node.child_by_field_name("body")
            return "arithmetic" if body and at < body.start_byte else None
        if kind == "arithmetic_expansion" or (
            kind in ("compound_statement", "test_command", "command_substitution") and self._is_arithmetic(node)
        ):
            return "arithmetic"
        if kind == "subscript":
            array = re.escape(text[start:at].partition(b"[")[0])
            return "name" if re.search(rb"-\w*A\w*\s[^\n;]*?\b" + array + rb"\b", text) else "arithmetic"
        if kind == "expansion":
            if name := re.fullmatch(rb"\$\{([!#]?)\w*", text[start:at]):
                return "indirect" if name[1] == b"!" or self._text(node).endswith(b"@P}") else "name"
            return "arithmetic" if re.match(rb"\$\{[\w@*]+(\[[^\]]*\])?:(?![-=+?])", text[start:at]) else None
        if kind in ("binary_expression", "unary_expression"):
            operator = next((each.text for each in node.children if each.type == "test_operator"), None)
            test = next((each for each in self._around(start) if each.type == "test_command"), None)
            if operator in _NUMERIC_TESTS and test and text.startswith(b"[[", test.start_byte):
                return "arithmetic"
            return "name" if operator in (b"-v", b"-R") else None
        if kind == "array":
            if not re.search(rb"[(\s]\[[^\]]*$", text[start:at]):
                return None
            array = re.escape(re.split(rb"\+?=", self._text(node.parent or node))[0])
            return None if re.search(rb"-\w*A\w*\s[^\n;]*?\b" + array + rb"\b", text) else "arithmetic"
        if kind == "file_redirect":
            target = _targets(node)[0]
            return "expanded" if at < target.end_byte and re.match(rb"1?>&", self._text(node)) else None
        if kind == "variable_assignment":
            return self._of_assignment(node, at)
        if kind in ("declaration_command", "unset_command"):
            word = next(each for each in node.children if each.end_byte > at)
            return None if b"=" in text[word.start_byte : at] else "name"
        if kind == "command":
            return self._of_builtin(node, at)
        if kind == "heredoc_body" and not self.quoted_here_document(at):
            return "arithmetic" if re.search(rb"(?s)\$\(\((?:(?!\)\)).)*$|\$\[[^\]]*$", text[start:at]) else None
        return None

    def _of_assignment(self, node: Node, at: int) -> Evaluation | None:
        target, assigns, value = self.text[node.start_byte : at].partition(b"=")
        if not assigns:
            return "name"
        name = re.split(rb"\W", target)[0]
        declared = rb"\b(declare|local|typeset|readonly)\s+(-\w+\s+)*-\w*%s\w*\s[^\n;]*\b" + name + rb"\b"
        if self._has(declared % b"i") or name in (b"RANDOM", b"SRANDOM", b"OPTIND", b"SECONDS"):
            return "arithmetic"
        if self._has(declared % b"n"):
            return "name"
        if name in (b"PS4", b"BASH_ENV"):
            return "expanded"
        # `declare` reads a string that it assigns to an array as `(...)`, and expands what is inside.
        if node.parent and node.parent.type == "declaration_command" and not value.startswith(b"("):
            is_array = self._has(declared % b"[aA]") or self._has(rb"\b%s\+?=\(" % name)
            return "expanded" if is_array and b"[" not in target else None
        return None

    def _of_builtin(self, command: Node, at: int) -> Evaluation | None:
        words = self._words(command)
        if not (index := self._word_at(command, at)):
            return None
        name, last = words[0], words[index - 1]
        if name == "let":
            return "arithmetic"
        if name in _TAKE_NAMES:
            return None if re.fullmatch(r"-[a-z]*[pditnNu]", last) else "name"
        return "name" if name in ("printf", "test") and last == "-v" else None

    def program(self, at: int, value: str) -> tuple[programs.Language, str] | None:
        """If the place is in a program that another one runs: its language, and its text before the place."""
        for node in self._carriers(at):
            if node.type in _STDIN and (language := self._runs_stdin(self._readers(node))):
                return language, self.text_before(at)
            if node.type != "command":
                continue
            if (index := self._word_at(node, at)) is None:
                continue
            code, start = self._code(node), _unquoted(self.text[self._word_nodes(node)[index].start_byte : at]) + value
            if start.startswith("-"):  # the value may make an option of its word
                code = code | programs.code_in([*self._words(node)[:index], start + "x"])
            language = code.get(index) or (
                self._runs_stdin(self._piped_to(node)) if self._prints_arguments(node) else None
            )
            if language:
                return language, self.text_before(at)
        return None

    def _word_at(self, command: Node, at: int) -> int | None:
        nodes = self._word_nodes(command)
        index = bisect(nodes, at, key=lambda each: each.end_byte)
        return index if index < len(nodes) and nodes[index].start_byte <= at else None

    def _find_code(self, command: Node) -> dict[int, programs.Language]:
        return programs.code_in(self._words(command))

    def text_before(self, at: int) -> str:
        """The part of the same word, or of the same here-document, that comes first."""
        for node in self._around(at):
            if node.type == "heredoc_body":
                return self.text[node.start_byte : at].decode()
            if node.parent and node.parent.type in ("command", "variable_assignment", "herestring_redirect"):
                return _unquoted(self.text[node.start_byte : at])
        return ""

    def is_split_command(self, at: int) -> bool:
        """Whether the shell splits what is expanded there into a program's name and its arguments."""
        for node in self._around(at):
            if node.type == "command_name":
                return True
            if node.type in ("string", "command"):
                break
        return False

    def _runs_stdin(self, commands: list[Node]) -> programs.Language | None:
        found = (self._code(each).get(programs.STDIN) for each in commands)
        return next(filter(None, found), None)

    def _prints_arguments(self, command: Node) -> bool:
        name, *arguments = self._words(command)[:2] or [""]
        return name == "echo" or (name == "printf" and not re.search(r"%[\d.]*[qdif]", "".join(arguments)))

    def _readers(self, redirect: Node) -> list[Node]:
        """The command that reads a here-document or a here-string, and those that `cat` passes it on to."""
        if (owner := _redirected(redirect)) is None:
            return []
        # tree-sitter puts the rest of a pipeline inside the here-document's node.
        piped = [command for each in redirect.children if each.type == "pipeline" for command in _commands(each)]
        return [owner, *piped, *self._piped_to(owner)] if self._words(owner)[:1] in (["cat"], ["tee"]) else [owner]

    def _piped_to(self, command: Node) -> list[Node]:
        """The next commands of its pipeline, as far as they get what it prints."""
        found: list[Node] = []
        for node in self._around(command.start_byte):
            if node.type in _NEW_SCRIPT:
                break
            if node.type == "pipeline":
                found += [each for each in _commands(node) if each.start_byte >= command.end_byte]
        changes = (at for at, each in enumerate(found) if self._words(each)[:1] not in (["cat"], ["tee"]))
        return found[: next(changes, len(found)) + 1]

    def _find_word_nodes(self, command: Node) -> list[Node]:
        nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
        # tree-sitter takes the words after a redirection for more of its targets.
        statement = command.parent
        while statement and statement.type in _CHAINS and statement.end_byte == command.end_byte:
            statement = statement.parent
        if statement and statement.type == "redirected_statement":
            for redirect in statement.children_by_field_name("redirect"):
                nodes += _targets(redirect)[1:]
        return list(dropwhile(lambda each: self._text(each) in (b"command", b"builtin", b"time"), nodes))

    def _unquoted_words(self, command: Node) -> list[str]:
        return [_unquoted(self._text(each)) for each in self._word_nodes(command)]

    def uses_of_holder(self, at: int) -> Iterator[int]:
        """Where the script reads a variable or a function's argument that the text at that place is put in."""
        for node in self._carriers(at):
            if node.type in ("variable_assignment", "for_statement"):
                name = node.child_by_field_name("name") or node.child_by_field_name("variable")
                yield from self.uses(re.split(rb"\W", self._text(name))[0].decode()) if name else ()
            elif node.type == "expansion" and (default := re.match(rb"\$\{(\w+):?=", self._text(node))):
                yield from self.uses(default[1].decode())
            elif node.type in _STDIN:
                for words in map(self._words, self._readers(node)):
                    yield from self._uses_of_read(words)
            elif node.type == "command":
                yield from self._uses_of_argument(node, at)

    def _uses_of_read(self, words: list[str]) -> Iterator[int]:
        if words and words[0] in ("read", "mapfile", "readarray"):
            for name in [each for each in words[1:] if each.isidentifier()] or ["REPLY", "MAPFILE"]:
                yield from self.uses(name)

    def _uses_of_argument(self, command: Node, at: int) -> Iterator[int]:
        words = self._words(command)
        if not (index := self._word_at(command, at)):
            return
        if words[:2] == ["printf", "-v"] and index > 2 and not re.search(r"%[\d.]*[qdif]", words[3]):
            yield from self.uses(words[2])
        elif words[0] == "set":
            yield from self.uses_of_argument(index - (words[1] == "--"))
        elif self._prints_arguments(command):
            for each in self._piped_to(command):
                yield from self._uses_of_read(self._words(each))
        for node in self._functions(words[0]):
            yield from (use for use in self.uses_of_argument(index) if node.start_byte < use < node.end_byte)

    def _find_functions(self, name: str) -> list[Node]:
        word = re.escape(name.encode())
        found = re.finditer(rb"\bfunction\s+%s\b|(?<![\w-])%s\s*\(\s*\)" % (word, word), self.text)
        nodes = (node for each in found for node in self._around(each.start())[:2])
        return [node for node in nodes if node.type == "function_definition"]

    def uses_of_argument(self, number: int) -> list[int]:
        return [use for name in (str(number), "@", "*") for use in self.uses(name)]

    def _find_uses(self, name: str) -> list[int]:
        return list(self._reads(name))

    def _reads(self, name: str) -> Iterator[int]:
        """Where a variable's text is read. Its length, and the quoted form that `@Q` gives, are not its text."""
        word = re.escape(name.encode())
        for use in re.finditer(
            rb"(\$\{?|\$\{!|(?<![\w$#{]))%s(?!\w|(\[[^\]]*\])?(@Q|:?\+[^}\n]*)\})" % word, self.text
        ):
            at = use.start()
            if use[1] == b"${!" or self.text.startswith(b"@P}", use.end()):
                yield use.end() - 1
            elif not use[1]:
                assigned = re.match(rb"\s*=(?!=)", self.text[use.end() : use.end() + 20])
                yield from [at] if name.isidentifier() and not assigned and self.evaluation(at) == "arithmetic" else []
            elif self._expands(at):
                yield at

    def _expands(self, at: int) -> bool:
        before = self.text[max(0, at - 200) : at]
        escaped = (len(before) - len(before.rstrip(b"\\"))) % 2
        return not escaped and self.quoting(at) in ("bare", "double") and not self.quoted_here_document(at)


def _commands(pipeline: Node) -> Iterator[Node]:
    for each in pipeline.named_children:
        if each.type == "command":
            yield each
        elif each.type in ("pipeline", "redirected_statement"):
            yield from _commands(each)
        elif each.type == "while_statement":
            yield from list(_commands(each))[:1]


def _targets(redirect: Node) -> list[Node]:
    return redirect.children_by_field_name("destination") or [redirect]


def _redirected(redirect: Node) -> Node | None:
    """The simple command that a redirection is for. For a `while` loop, that is its condition."""
    owner = redirect.parent
    if owner and owner.type == "redirected_statement":
        owner = owner.child_by_field_name("body")
    while owner and owner.type in _CHAINS:
        owner = owner.named_children[-1]
    if owner and owner.type == "while_statement":
        owner = owner.child_by_field_name("condition")
    return owner if owner and owner.type == "command" else None


def _unquoted(word: bytes) -> str:
    """A word, or the start of one, as the program gets it if nothing in it is expanded."""

    def inside(part: re.Match[str]) -> str:
        return part[1] or part[3] or re.sub(r'\\([\\"$`])', r"\1", part[2] or "")

    return re.sub(r"""(?s)\$?'([^']*)'?|"((?:\\.|[^"\\])*+)"?|\\(.)""", inside, word.decode())

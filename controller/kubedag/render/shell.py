"""Puts outside values into a shell script as references to variables, quoted for where each stands.

A value's text is never part of the script, so a mistake here can garble it but not run it. The exception is where
bash evaluates what a variable holds, as arithmetic or as a name: there only integers or plain names pass.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from kubedag.render.values import Unfit

_SLOT = re.compile(r"\0(\d+)\0")
_STAND_IN = re.compile(rb"KUBEDAGSLOT(\d+)X")
_NUMERIC_TESTS = {b"-eq", b"-ne", b"-lt", b"-le", b"-gt", b"-ge"}
_NEW_SCRIPT = {"command_substitution", "process_substitution"}
_TAKE_NAMES = {b"unset", b"read", b"mapfile", b"readarray", b"getopts"}
_VALUE_OPTIONS = {b"-p", b"-d", b"-i", b"-t", b"-n", b"-N", b"-u"}
_QUOTED = {"bare": '"${%s}"', "double": "${%s}", "single": "'\"${%s}\"'", "ansi": "'\"${%s}\"$'"}
_PLAIN = {
    "integer": (r"-?[0-9]+", "is in arithmetic, which takes only integers. Add | int, or check the value's source."),
    "operand": (r"(-?[0-9]+)?", "goes to a variable that is used in arithmetic, which takes only integers. Add | int."),
    "name": (r"[A-Za-z0-9_]+", "stands for a name, which takes only letters, digits and '_'. Move it out of the name."),
    "word": (r"[0-9][0-9.:+-]*", "is in a part of the script that cannot be parsed. Pass it in env."),
}

_Piece = str | tuple[int, str, bool]
"""Text; or a value's index, where it stands, and whether arithmetic reads the variable that it is assigned to."""
_Edits = dict[int, tuple[int, _Piece]]
"""By where each starts: where it ends, and what goes there."""


def variable(index: int) -> str:
    return f"KUBEDAG_VALUE_{index + 1}"


def place(script: str, values: list[object]) -> tuple[str, list[int]]:
    """The script without its slots, and which of the values it now reads from variables."""
    if not values:
        return script, []
    pieces, used = [], []
    for piece in _layout(script):
        if isinstance(piece, str):
            pieces.append(piece)
            continue
        index, where, operand = piece
        if operand:
            _plain(values[index], "operand")
        if where in _PLAIN:
            pieces.append(_plain(values[index], where))
        elif where != "comment":
            pieces.append(_QUOTED[where] % variable(index))
            used.append(index)
    return "".join(pieces), used


def _plain(value: object, where: str) -> str:
    if not isinstance(value, str) or not re.fullmatch(_PLAIN[where][0], value):
        raise Unfit(f"a value from outside the Dag {_PLAIN[where][1]}", "UnsafeValue")
    return value


def evaluated(script: str) -> bool:
    """Whether a slot is in text that another shell will run."""
    _, slots = _parse(script)
    for _, node in slots:
        command = next((each for each in _ancestors(node) if each.type == "command"), None)
        text = (command.text or b"") if command else b""
        if re.match(rb"(eval|trap|ssh)\s|[^\n]*?\b(ba|da|z|k)?sh\s+-\w*c\s+('[^']*|\"[^\"]*|)KUBEDAGSLOT", text):
            return True
    return False


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _parse(script: str) -> tuple[bytes, list[tuple[re.Match[bytes], Node]]]:
    if "KUBEDAGSLOT" in script:
        raise Unfit("the word KUBEDAGSLOT is reserved. Use another.")
    text = _SLOT.sub(r"KUBEDAGSLOT\1X", script).encode()
    root = _parser().parse(text + b"\n").root_node
    return text, [(each, root.descendant_for_byte_range(*each.span()) or root) for each in _STAND_IN.finditer(text)]


@lru_cache(256)
def _layout(script: str) -> tuple[_Piece, ...]:
    text, slots = _parse(script)
    edits: _Edits = {}
    operands: dict[bytes, bool] = {}
    for match, node in slots:
        where = _context(node, match.start(), text)
        body = next((each for each in _ancestors(node) if each.type == "heredoc_body"), None)
        if not (body and _unquote(body, text, edits)) and where in ("bare", "double"):
            # A `\` or `$` just before the value would otherwise take the reference's first character.
            before = text[max(0, match.start() - 200) : match.start()]
            stem = before.removesuffix(b"$")
            escaped = (len(stem) - len(stem.rstrip(b"\\"))) % 2
            if escaped != before.endswith(b"$") and not before.endswith(b"$$"):
                edits[match.start() - 1] = (match.start(), "\\" + before[-1:].decode())
        name = _assigned_to(node) if where in _QUOTED else b""
        if name and name not in operands:
            operands[name] = _is_operand(name, list(_ancestors(node))[-1], text)
        edits[match.start()] = (match.end(), (int(match[1]), where, operands.get(name, False)))
    pieces: list[_Piece] = []
    at = 0
    for start, (end, piece) in sorted(edits.items()):
        pieces += [text[at:start].decode(), piece]
        at = end
    return (*pieces, text[at:].decode())


def _assigned_to(leaf: Node) -> bytes:
    """The variable that a value becomes part of, by an assignment or a `for`."""
    for node in _ancestors(leaf):
        if node.type in (*_NEW_SCRIPT, "do_group"):
            break
        if node.type in ("variable_assignment", "for_statement"):
            name = node.child_by_field_name("name") or node.child_by_field_name("variable")
            return (name and name.text) or b""
    return b""


def _is_operand(name: bytes, root: Node, text: bytes) -> bool:
    """Whether arithmetic reads a variable whole, and not just its length or a part of it."""
    uses = re.finditer(rb"\$\{%s(?=\}|:?[-=?])|(?<![\w{#])%s(?![\w[])" % ((re.escape(name),) * 2), text)
    return any(
        _context(root.descendant_for_byte_range(*use.span()) or root, use.start(), text) == "integer" for use in uses
    )


def _unquote(body: Node, text: bytes, edits: _Edits) -> bool:
    """A quoted here-document expands nothing, so it becomes an unquoted one with its own text escaped."""
    start = next((each for each in body.parent.children if each.type == "heredoc_start"), None) if body.parent else None
    word = (start.text or b"").decode() if start else ""
    if start is None or not re.search(r"['\"\\]", word):
        return False
    if start.start_byte not in edits:
        if not re.fullmatch(r"[\w.-]+", bare := re.sub(r"['\"\\]", "", word)):
            raise Unfit(f"a here-document with a value needs a plain delimiter. Replace {word} with 'EOF'.")
        edits[start.start_byte] = (start.end_byte, bare)
        for special in re.compile(rb"[\\$`]").finditer(text, body.start_byte, body.end_byte):
            edits[special.start()] = (special.end(), "\\" + special[0].decode())
    return True


def _ancestors(node: Node | None) -> Iterator[Node]:
    while node is not None:
        yield node
        node = node.parent


def _context(leaf: Node, at: int, text: bytes) -> str:
    if leaf.type == "comment":
        return "comment"
    quoting, nested = None, False
    for node in _ancestors(leaf):
        if node.type == "ERROR":
            return "word"
        # What a nested command prints is as good as a value, but the command's own arguments are only text.
        if not nested and (strict := _strict(node, at, text)):
            return strict
        if node.type in _NEW_SCRIPT:
            nested = True
        if node.type in (*_NEW_SCRIPT, "expansion"):
            quoting = quoting or "bare"
        quoting = quoting or _QUOTES.get(node.type)
    return quoting or "bare"


_QUOTES = {"raw_string": "single", "ansi_c_string": "ansi", "string": "double", "heredoc_body": "double"}


def _strict(node: Node, at: int, text: bytes) -> str | None:
    """`integer` or `name`, if this node makes bash evaluate what stands at that place."""
    kind, before = node.type, text[node.start_byte : at]
    if kind in ("arithmetic_expansion", "c_style_for_statement") or before.startswith((b"((", b"$((")):
        body = node.child_by_field_name("body")
        arithmetic = kind in ("arithmetic_expansion", "compound_statement", "test_command", "command_substitution")
        return "integer" if arithmetic or (kind == "c_style_for_statement" and body and at < body.start_byte) else None
    if kind == "subscript":
        return "name" if re.search(rb"-\w*A\w*\s+" + re.escape(before.partition(b"[")[0]) + rb"\b", text) else "integer"
    if kind == "expansion":
        if re.fullmatch(rb"\$\{[!#]?\w*", before):
            return "name"
        return "integer" if re.match(rb"\$\{[\w@*]+(\[[^\]]*\])?:(?![-=+?])", before) else None
    if kind in ("binary_expression", "unary_expression"):
        operator = next((each.text for each in node.children if each.type == "test_operator"), None)
        test = next((each for each in _ancestors(node) if each.type == "test_command"), None)
        if operator in _NUMERIC_TESTS and test and text.startswith(b"[[", test.start_byte):
            return "integer"
        return "name" if operator in (b"-v", b"-R") else None
    if kind == "array":
        return "integer" if re.search(rb"[(\s]\[[^\]]*$", before) and b"-A" not in text else None
    if kind == "variable_assignment":
        name = re.match(rb"\w*", before)[0]  # type: ignore[index]
        if b"=" not in before:
            return "name"
        declared = rb"\b(declare|local|typeset)\s+(-\w+\s+)*-\w*%s\w*\s[^\n;]*\b" + name + rb"\b"
        return "integer" if re.search(declared % b"i", text) else "name" if re.search(declared % b"n", text) else None
    if kind in ("declaration_command", "unset_command"):
        return None if b"=" in text[next(e for e in node.children if e.end_byte > at).start_byte : at] else "name"
    if kind == "command" and (words := before.split()):
        if words[0] == b"let":
            return "integer"
        last = words[-1] if before[-1:].isspace() or len(words) < 2 else words[-2]
        argument = any(e.start_byte <= at < e.end_byte for e in node.children_by_field_name("argument"))
        if argument and words[0] in _TAKE_NAMES and _VALUE_OPTIONS.isdisjoint(words):
            return "name"
        return "name" if words[0] in (b"printf", b"test") and last == b"-v" else None
    if kind == "heredoc_body" and re.search(rb"\$\(\((?:(?!\)\)).)*$", before, re.DOTALL):
        return "integer"
    return None

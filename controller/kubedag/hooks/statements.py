"""What can be told from a statement's text, apart from its quoted parts and comments."""

from __future__ import annotations

import re

MYSQL = ("mysql", "mariadb")
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_TEXT = re.compile(rf"""{_COMMENT}|\b[Ee]'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|(?<!\w)\$(\w*)\$.*?\$\1\$""", re.DOTALL)
_MYSQL_TEXT = re.compile(r"""(?:--\s|#)[^\n]*|/\*(?!!).*?\*/|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`""", re.DOTALL)
_COMMITS_IN_MYSQL = re.compile(
    r"\s*(truncate|alter|rename|(create|drop)(?!(\s+or\s+replace)?\s+temporary)|commit|begin|start|lock|analyze"
    r"|optimize|repair|check|flush|grant|revoke)\b",
    re.IGNORECASE,
)


def _text(dialect: str) -> re.Pattern[str]:
    return _MYSQL_TEXT if dialect in MYSQL else _TEXT


def has_placeholder(statement: str, dialect: str) -> bool:
    return bool(re.search(r"%s|%\(\w+\)s|(?<![:\w]):\w|\?", _text(dialect).sub(" ", statement)))


def for_named(statement: str, dialect: str) -> str:
    """SQLAlchemy would find a placeholder in `'{"a":1}'`, and cut the one in `:day::date` short."""
    escaped = _text(dialect).sub(lambda found: re.sub(r"(?<!\\):", r"\\:", found[0]), statement)
    return re.sub(r"(?<![:\w\\])(:\w+)(?=::)", r"\1 ", escaped)


def commits_in_mysql(statement: str) -> str | None:
    """The word at which MySQL would end the transaction."""
    found = _COMMITS_IN_MYSQL.match(_MYSQL_TEXT.sub(" ", statement))
    return found[1].upper() if found else None

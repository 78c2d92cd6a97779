"""Parses one gin text into statements that know where they came from."""

import re
import tokenize
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from gin import config_parser

from ginrl.config.statements import Binding, Import, Macro, Reference, Statement
from ginrl.errors import Problem

MAX_SYNTAX_ERRORS = 10
NOT_UTF8 = "\N{REPLACEMENT CHARACTER}"

_STATEMENT_START = re.compile(r"\s*([\w./]+\s*=|(import|from|include)\b)")
_NEEDS_INDENTATION = re.compile(r"""^\s*[\w./]+:\s*(#.*)?$|'{3}|"{3}""", re.MULTILINE)
_BARE_WORD = re.compile(  # Text that lacks its quotes, and holds no second binding.
    r"""\s*([\w./]+)\s*=\s*+(?!.*[\s;][\w/]+\.[\w.]+\s*=)([^\s'"@%(\[{#][^'"#,\n]*)"""
)


@dataclass(frozen=True)
class Include:
    """`include 'name'`."""

    name: str
    origin: str


class _Delegate(config_parser.ParserDelegate):
    def configurable_reference(self, scoped_configurable_name: str, evaluate: bool) -> Reference:
        scope, _, selector = scoped_configurable_name.rpartition("/")
        return Reference(selector, scope, evaluate)

    def macro(self, macro_name: str) -> Macro:
        return Macro(macro_name)


def parse(text: str, origin: Callable[[int], str]) -> Iterator[Statement | Include | Problem]:
    """Yields the statements of `text`, and a problem for each that cannot be read.

    Args:
        text: gin statements.
        origin: names the place of a line, given its number.
    """
    lines = text.split("\n")
    if not _NEEDS_INDENTATION.search(text):  # Python's tokenizer rejects uneven indentation.
        lines = [line.strip() for line in lines]
    start = 0
    for _ in range(MAX_SYNTAX_ERRORS):
        reached = start + 1
        try:
            parser = config_parser.ConfigParser("\n".join([*lines[start:], ""]), _Delegate())
            for statement in parser:
                number = start + statement.location.line_num
                yield from _convert(statement, origin(number))
                reached = number + 1
            return
        except (SyntaxError, tokenize.TokenError, RecursionError, TypeError, ValueError) as error:
            number = _faulty_line(lines, reached, start + (getattr(error, "lineno", None) or 0))
            yield _syntax_problem(error, lines[number - 1], origin(number))
        following = (i for i in range(number, len(lines)) if _STATEMENT_START.match(lines[i]))
        start = next(following, len(lines))


def parse_flag(text: str, origin: str) -> list[Statement | Include | Problem]:
    """Parses a binding from a command line, where a shell may have eaten or left its quotes."""
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] == "'":  # cmd.exe passes these on.
        text = text[1:-1]
    parsed = list(parse(text, lambda _: origin))
    bare = _BARE_WORD.fullmatch(text)
    if bare and any(isinstance(item, Problem) for item in parsed):
        return list(parse(f"{bare[1]} = {bare[2]!r}", lambda _: origin))
    return parsed


def _convert(statement: Any, origin: str) -> Iterator[Statement | Include | Problem]:
    match statement:
        case config_parser.BindingStatement(scope, selector, parameter, value):
            if (selector, parameter) in (("macro", "value"), ("gin.macro", "value")):
                scope, selector, parameter = "", scope, ""
            binding = Binding(selector, parameter, value, origin, scope)
            if NOT_UTF8 in repr(value):
                yield Problem(binding.place, "this text is not UTF-8.", "save the file as UTF-8.")
            else:
                yield binding
        case config_parser.ImportStatement(module):
            yield Import(module, origin)
        case config_parser.IncludeStatement(name):
            yield Include(name, origin)


def _faulty_line(lines: list[str], reached: int, reported: int) -> int:
    """Returns the line where the failing statement starts: parsers notice some faults late."""
    starts = [
        number
        for number in range(reached, len(lines) + 1)
        if _STATEMENT_START.match(lines[number - 1])
    ]
    first = starts[0] if starts else len(lines)
    return reported if reached <= reported < first else first


def _syntax_problem(error: Exception, line: str, origin: str) -> Problem:
    place = f"{origin}: {line.strip()[:80]}"
    code = line.partition("#")[0]
    odd = [c for c in code if not (c.isalnum() or c == "\t" or (c.isascii() and c.isprintable()))]
    if odd:
        name = unicodedata.name(odd[0], repr(odd[0])).lower()
        return Problem(
            place,
            f"the line holds a character that gin cannot read ({name}).",
            "retype it with plain quotes and spaces, and save the file as UTF-8.",
        )
    if isinstance(error, RecursionError):
        return Problem(place, "the value is nested too deeply.", "flatten it.")
    if bare := _BARE_WORD.fullmatch(code):
        word = bare[2].strip()
        value = word.title() if word.title() in ("True", "False", "None") else repr(word)
        return Problem(
            place,
            f"{word} is not a gin value.",
            f"write a plain number, True, False, None, @Part(), or quoted text: {value}.",
        )
    detail = str(error.args[0]).partition("\n")[0].rstrip(".")
    return Problem(
        place,
        f"syntax error ({detail[:1].lower()}{detail[1:]}).",
        "write one `Name.parameter = value` a line, and close every quote and bracket.",
    )

"""Statements' lines, arranged in blocks by their indentation."""

from dataclasses import dataclass, field

from gradcli.core.errors import GradError
from gradcli.read.formulas.tokens import Token, top_level

_BARE_HEADERS = ("else", "try", "finally")
_HEADERS = ("if", "elif", "for", "while", "class", "with", "except", *_BARE_HEADERS)


@dataclass
class SourceLine:
    """A statement, or the header of a block without its colon."""

    tokens: list[Token]
    indent: int
    body: "list[SourceLine] | None" = None
    inline: "list[SourceLine]" = field(default_factory=list)  # what follows a header's colon


def arrange(statements: list[list[Token]]) -> list[SourceLine]:
    """Indentation counts only where it must: a source with no blocks may be indented anyhow."""
    lines = _lines(statements)
    has_blocks = any(line.body is not None and line.tokens[0].text != "def" for line in lines)
    flat = None if has_blocks else _by_returns(lines)
    return _by_indentation(lines) if flat is None else flat


def _lines(statements: list[list[Token]]) -> list[SourceLine]:
    lines: list[SourceLine] = []
    last_row = 0
    for tokens in statements:
        row, column = tokens[0].place
        shares_row = row == last_row
        last_row = tokens[-1].place.line
        if tokens[0].text == "..." and tokens[1:]:  # the prompt that follows `>>>`
            tokens = tokens[1:]
            column = tokens[0].place.column
        line = _line(tokens, lines[-1].indent if shares_row else column)
        if shares_row and lines[-1].inline and line.body is None:
            lines[-1].inline.append(line)
        else:
            lines.append(line)
    return lines


def _line(tokens: list[Token], indent: int) -> SourceLine:
    word = tokens[0].text
    is_definition = word == "def" and len(tokens) > 1 and tokens[1].kind == "name"
    if not is_definition and word not in _HEADERS:
        return SourceLine(tokens, indent)
    colon = next((at for at, token in top_level(tokens) if token.text == ":"), None)
    if colon is None:
        if is_definition:
            raise GradError("write a helper as `def name(a, b): return ...`", tokens[1].place)
        if word in ("if", "elif", "else") or (word == "for" and _has_word(tokens, "in")):
            raise GradError(f"this `{word}` needs a colon at its end", tokens[-1].place)
        return SourceLine(tokens, indent)
    rest = tokens[colon + 1 :]
    return SourceLine(tokens[:colon], indent, [], [SourceLine(rest, indent)] if rest else [])


def _has_word(tokens: list[Token], word: str) -> bool:
    return any(token.text == word for token in tokens)


def _by_returns(lines: list[SourceLine]) -> list[SourceLine] | None:
    """Each helper ends at its `return`. None if one of them has none."""
    blocks: list[list[SourceLine]] = [[]]
    for line in (each for outer in lines for each in (outer, *outer.inline)):
        if line.body is None:
            blocks[-1].append(line)
            if line.tokens[0].text == "return" and len(blocks) > 1:
                blocks.pop()
        else:
            body: list[SourceLine] = []
            blocks[-1].append(SourceLine(line.tokens, line.indent, body))
            blocks.append(body)
    return blocks[0] if len(blocks) == 1 else None


def _by_indentation(lines: list[SourceLine]) -> list[SourceLine]:
    top: list[SourceLine] = []
    headers: list[SourceLine] = []  # of the blocks that are open
    for line in lines:
        while headers and line.indent <= headers[-1].indent:
            _refuse_empty(headers.pop())
        block = headers[-1].body if headers else top
        assert block is not None
        if block and line.indent != block[-1].indent and (headers or block[-1].body is not None):
            raise GradError(
                "this line's indentation matches no block around it", line.tokens[0].place
            )
        block.append(line)
        if line.inline:
            line.body = line.inline
        elif line.body is not None:
            headers.append(line)
    for header in headers:
        _refuse_empty(header)
    return top


def _refuse_empty(header: SourceLine) -> None:
    if not header.body:
        first = header.tokens[0]
        raise GradError(f"the lines of this `{first.text}` must be indented under it", first.place)

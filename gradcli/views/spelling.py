"""ASCII for the symbols that an output's encoding lacks."""

import codecs
import unicodedata

_SYMBOLS = {
    "×": "x",
    "·": ".",
    "±": "+/-",
    "−": "-",
    "–": "-",
    "—": "-",
    "≠": "!=",
    "≤": "<=",
    "≥": ">=",
    "≈": "~",
    "←": "<-",
    "→": "->",
    "÷": "/",
    "⋅": "*",
    "√": "sqrt",
    "²": "^2",
    "³": "^3",
    "ᵀ": "^T",
    "λ": "lambda",  # which Unicode calls lamda
    "Λ": "Lambda",
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”", '"'),
    **dict.fromkeys("─━┄╸╺", "-"),
    **dict.fromkeys("├┤╭╮╯╰", "+"),
    **dict.fromkeys("▁▂▃▄▅▆▇█", "#"),
    "│": "|",
    "▶": ">",
    "●": "o",
}


def in_ascii(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    match unicodedata.name(character, "").split():
        case ["GREEK", "SMALL", "LETTER", name]:
            return name.lower()
        case ["GREEK", "CAPITAL", "LETTER", name]:
            return name.capitalize()
    plain = unicodedata.normalize("NFKC", character)
    return plain if plain.isascii() else ascii(character)[1:-1]


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(in_ascii, error.object[error.start : error.end])), error.end


SPELL_OUT = "gradcli.spell_out"  # for the `errors` of a stream
codecs.register_error(SPELL_OUT, _spell_out)

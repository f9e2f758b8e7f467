"""The last line of a file that gradcli wrote, which shows whether anyone has edited it since."""

import zlib
from pathlib import Path

from gradcli.core.errors import GradError
from gradcli.core.files import read_text, refuse_foreign_file

_COMMENTS = {".py": "# {}\n", ".svg": "<!-- {} -->\n", ".dot": "// {}\n"}
_LARGEST_FILE = 200_000_000  # bytes


def sealed(text: str, suffix: str) -> str:
    """The text and its seal, as a comment in the language of such files."""
    seal = f"gradcli replaces this file only while it is unedited: {zlib.crc32(text.encode()):08x}"
    return text + _COMMENTS[suffix].format(seal)


def is_sealed(text: str, suffix: str) -> bool:
    seal_length = len(sealed("", suffix))
    return text == sealed(text[:-seal_length], suffix)


def refuse_unsealed(path: str, suffix: str, made: str) -> None:
    """`made` is the command's own word for writing, such as "drawn"."""

    def is_ours(file: Path) -> bool:
        try:
            return is_sealed(read_text(file, _LARGEST_FILE), suffix)
        except GradError:  # not text, or far too long
            return False

    refuse_foreign_file(path, is_ours, f"was not {made} by gradcli, or has been edited since")

"""Reading and writing the user's files."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from gradcli.core.errors import GradError


def decode(data: bytes, origin: str) -> str:
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GradError(f"{origin} is not UTF-8 text (line {line}); save it as UTF-8") from None


def read_text(path: str | Path, most_bytes: int = -1) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(most_bytes + 1 if most_bytes > 0 else -1)
    except OSError as error:
        raise GradError(f"cannot read {path}: {error.strerror}") from None
    if 0 < most_bytes < len(data):
        raise GradError(f"{path} is over the limit of {most_bytes / 1e6:g} MB")
    return decode(data, str(path))


def refuse_unwritable(path: str | Path) -> None:
    """Lets a command say so before it does the work."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise GradError(f"cannot write {path}: it is not a regular file")
    if not os.access(target.parent, os.W_OK):
        raise GradError(f"cannot write {path}: its folder is missing or read-only")


def refuse_foreign_file(
    path: str,
    is_ours: Callable[[Path], bool],
    complaint: str,
    advice: str = "choose another name, or delete it first",
) -> None:
    """A file is replaced only if it is empty, or is what an earlier run would have left there."""
    if os.path.isfile(path) and os.path.getsize(path) and not is_ours(Path(path)):
        raise GradError(f"{path} {complaint}; {advice}")


def write_whole(path: str | Path, data: bytes) -> None:
    """Write through a temporary file, so that a failure leaves any old file as it was."""
    refuse_unwritable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        try:
            with open(draft, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise GradError(f"cannot write {path}: {error.strerror}") from None

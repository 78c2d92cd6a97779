"""Names a run's folder after its own values alone, so that a name stays as a sweep grows."""

import hashlib
import re
from typing import Any

from ginrl.config.statements import Reference, spell

MAX_LENGTH = 120  # Leaves room for the run's own files within Windows' 260 characters.
_PLAIN = re.compile(r"-?[A-Za-z0-9]+([._+-][A-Za-z0-9]+)*")


def folder_name(values: dict[str, Any], seed: int) -> str:
    """Returns a name such as "Adam.learning_rate=0.001,Atari.game=Pong,seed=0"."""
    pairs = sorted(f"{_safe(name)}={_safe(_short(value))}," for name, value in values.items())
    setting = "".join(pairs)
    if len(setting) > MAX_LENGTH:
        setting = f"{setting[: MAX_LENGTH - 10]}~{_digest(setting)},"
    return f"{setting}seed={seed}"


def _short(value: Any) -> str:
    match value:
        case str():
            return value
        case Reference():
            return value.name
        case [_, *_] if all(type(item) is int for item in value):
            return "x".join(map(str, value))
    return spell(value)


def _safe(text: str) -> str:
    """Keeps plain text. Other text loses its odd characters, and a digest keeps it distinct."""
    if _PLAIN.fullmatch(text):
        return text
    words = [match[0] for match in _PLAIN.finditer(text)]
    return f"{'_'.join(words)[:40]}~{_digest(text)}"


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:8]

"""Tells which labels and annotations of a Secret may hold a credential, and so must stay in it."""

import base64
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

_NAMES_ONE = re.compile(
    r"(passw(or)?d|passphrase|(?<![a-z])(pass|pwd)|token|secret|credentials?|kubeconfig|keydata"
    r"|(api|access|private|secret)[-_.]?key)([-_.]?(value|data|b64|base64))?$",
    re.I,
)
# Where deployment tools keep a copy or a hash of the whole Secret.
_NAMES_A_COPY = re.compile(r"last-(applied|handled)|/(original|applied)(-diff.*)?$|(data-hash|checksum)($|/)")
_LOOKS_LIKE_ONE = re.compile(
    r"PRIVATE KEY-----"
    r"|UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW"  # those words in base64, at each offset
    r"|\beyJ[\w-]{8,2000}\.eyJ"  # a JSON Web Token
    r"|://[^/@\s:]{0,256}:[^/@\s]{1,2000}@|https?://[^/@\s]{20,2000}@"  # a URL with a password or a token
    r"|[?&](?i:[\w-]{0,32}(token|password|secret|api[-_]?key)|sig|signature)=[^&\s]{8}"
    r"|^H4sI"  # gzip in base64, which cannot be searched
    r"|\b(stringData|bearerToken|keyData|password|client-key-data)\\*[\"']?\s{0,8}[:=]"
    r"|\bkind\\*[\"']?:\s{0,8}\\*[\"']?Secret\b"
)
_PAIR = re.compile(r"""\b([\w.-]{1,64})["']?\s{0,8}:\s{0,8}(?=["']?([^\s"',{}]{1,8000}))""")
_URL_PASSWORD = re.compile(r"://[^/@\s:]{0,256}:([^/@\s]{1,2000})@")
_SHORTEST = 8  # a shorter password, such as "admin", would be found in labels by chance


class Credentials:
    """The credentials of one Secret."""

    def __init__(self, config_text: str, config: Any) -> None:
        """`config` is None if its text is not JSON, which is then searched as it is."""
        found = {*_secret_values(config), *_URL_PASSWORD.findall(config_text)}
        if config is None:
            found |= {value for key, value in _PAIR.findall(config_text) if _NAMES_ONE.search(key)}
        plain = {it for it in found if len(it) >= _SHORTEST}
        plain |= {config_text} if plain else set()
        self._texts = plain | {base64.b64encode(it.encode(errors="replace")).decode().rstrip("=") for it in plain}

    def are_in(self, text: str) -> bool:
        return bool(_LOOKS_LIKE_ONE.search(text)) or any(it in text for it in self._texts)

    def safe_labels(self, labels: Mapping[str, str]) -> dict[str, str]:
        """A label's key is no sign: `external-secret: "true"` is a switch, and Placements select by it."""
        return {key: value for key, value in labels.items() if not self.are_in(f"{key} {value}")}

    def safe_annotations(self, annotations: Mapping[str, str]) -> dict[str, str]:
        return {
            key: value
            for key, value in annotations.items()
            if not (_NAMES_ONE.search(key) or _NAMES_A_COPY.search(key) or self.are_in(key) or self.are_in(value))
        }


def _secret_values(config: Any) -> Iterator[str]:
    """An exec plugin's arguments also name the cluster and its region, so only those of a telling flag count."""
    pending = [config]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pairs = list(value.items())
            pending += value.values()
        elif isinstance(value, list):
            words = [it for it in value if isinstance(it, str)]
            pairs = [(flag, it) for flag, it in pairwise(words) if flag.startswith("-") and not it.startswith("-")]
            pairs += [it.partition("=")[::2] for it in words]
        else:
            continue
        yield from (it for key, it in pairs if isinstance(it, str) and _NAMES_ONE.search(key))

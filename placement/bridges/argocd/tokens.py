"""Bearer tokens, one a file. A file's name is the namespace that its token opens."""

import hashlib
import hmac
import json
import logging
from pathlib import Path

from placement.api.text import counted

log = logging.getLogger(__name__)

ALL = "_all"


class Tokens:
    def __init__(self, directory: Path) -> None:
        """Raises ValueError unless there is a token."""
        self._directory = directory
        self._digests, self._problem = _read(directory)
        if self._problem:
            raise ValueError(self._problem)

    def scopes(self, token: str) -> set[str]:
        """Every token is compared, by its digest, so the time taken tells neither content nor length."""
        digest = _digest(token)
        return {scope for scope, known in self._digests.items() if hmac.compare_digest(digest, known)}

    def any_opens(self, namespace: str) -> bool:
        return namespace in self._digests or ALL in self._digests

    def reload(self) -> bool:
        """Returns whether anything changed. A token that cannot be read opens nothing."""
        before = self._digests, self._problem
        self._digests, self._problem = _read(self._directory)
        if (self._digests, self._problem) == before:
            return False
        if self._problem:
            log.warning("%s", self._problem)
        log.info("reloaded %s", counted(len(self._digests), "token"))
        return True


def _read(directory: Path) -> tuple[dict[str, bytes], str | None]:
    digests, problem = {}, None
    try:
        # A mounted Secret keeps its versions in entries that start with a dot.
        files = [path for path in directory.iterdir() if not path.name.startswith(".") and path.is_file()]
    except OSError as error:
        return {}, f"cannot read {directory}: {error.strerror}"
    for path in files:
        try:
            data = path.read_bytes()
            if token := data.decode(json.detect_encoding(data)).strip():
                digests[path.name] = _digest(token)
        except UnicodeDecodeError:
            problem = f"{path} is not text in UTF-8 or UTF-16; save it as UTF-8"
        except OSError as error:
            problem = f"cannot read {path}: {error.strerror}"
    if not digests and not problem:
        problem = f"{directory} holds no token: write one into a file named after its namespace, or {ALL}"
    return digests, problem


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="surrogateescape")).digest()

"""Passes on the Warning headers of answers: admission warnings, deprecations and pruned fields."""

import functools
import logging
import re
from collections.abc import Iterable

log = logging.getLogger(__name__)

_REMEMBERED = 1000
_WARNING = re.compile(r'(?:^|,)\s*299 \S+ "((?:[^"\\]|\\.)*)"')  # a gateway may join several with commas


class ServerWarnings:
    def __init__(self) -> None:
        self._log_once = functools.lru_cache(_REMEMBERED)(_log)

    def take(self, headers: Iterable[str]) -> None:
        for header in headers:
            for quoted in _WARNING.findall(header):
                self._log_once(re.sub(r"\\(.)", r"\1", quoted))


def _log(text: str) -> None:
    log.warning("the API server warns: %s", "".join(each if each.isprintable() else " " for each in text))

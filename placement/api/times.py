"""RFC 3339 timestamps, to and from seconds since the epoch."""

from datetime import UTC, datetime

_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
"""Times are kept between the epoch and this, so that any of them can be added to and written again."""


def parse_time(text: object) -> float | None:
    """None for anything that is no timestamp. One without a zone is UTC."""
    if not isinstance(text, str):
        return None
    try:
        moment = datetime.fromisoformat(text.upper())
        return _in_range((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except ValueError:
        return None


def format_time(seconds: float) -> str:
    """With microseconds only if there are any."""
    return datetime.fromtimestamp(_in_range(seconds), UTC).isoformat().replace("+00:00", "Z")


def _in_range(seconds: float) -> float:
    return min(max(seconds, 0.0), _LATEST)

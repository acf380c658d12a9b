"""Whether a file may hold something that is read, going by its text alone."""

import re

from placement.api import names
from placement.files.sources import Source

_GROUPS = re.compile(rf"({re.escape(names.GROUP)}|{re.escape(names.STANDARD_GROUP)})\\?/(v\d|\{{)")
_NAMESPACE = re.compile(r"""^(kind|.{0,200}"kind"): *["']?Namespace\b""", re.MULTILINE)


def names_our_groups(source: Source) -> bool:
    """As an apiVersion does. Workloads carry labels of these groups too."""
    return bool(_GROUPS.search(source.text))


def declares_namespace(source: Source) -> bool:
    return "apiVersion" in source.text and bool(_NAMESPACE.search(source.text))

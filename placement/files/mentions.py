"""Whether a file may hold something that is read, going by its text alone."""

import re

from placement.api import names
from placement.files.sources import Source

_GROUPS = rf"({re.escape(names.GROUP)}|{re.escape(names.STANDARD_GROUP)})\\?/(v\d|\{{)"
OURS = re.compile(_GROUPS)
"""As an apiVersion names our groups. Workloads carry labels of these groups too."""
CONVERTED = re.compile(
    rf"""{_GROUPS}|cluster\.open-cluster-management\.io\\?/(v\d|\{{)"""
    r"""|\bkind["']?: *["']?ApplicationSet|argocd\.argoproj\.io\\?/secret-type["']?: *["']?(cluster|\{)"""
)
"""Ours, and all else that `convert` reads."""
_NAMESPACE = re.compile(r"""^(kind|.{0,200}"kind"): *["']?Namespace\b""", re.MULTILINE)


def declares_namespace(source: Source) -> bool:
    return "apiVersion" in source.text and bool(_NAMESPACE.search(source.text))

"""The file of `--properties`: which Prometheus to ask, and a query for each property."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationError
from yarl import URL

from placement.api.base import LabelKey, Strict
from placement.api.errors import problems
from placement.files.errors import InputError
from placement.files.reader import read_documents
from placement.inventory.profiles import SOURCE_PROPERTY

_MAX_NAME_LENGTH = 253  # of a ClusterProfile's property


def _check_url(text: str) -> str:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if "@" in url.raw_authority:
        raise ValueError("must hold no user or password; give bearerTokenFile")
    if url.scheme not in ("http", "https") or not url.host or url.query_string:
        raise ValueError("must be a URL such as http://prometheus.monitoring:9090")
    return text


def _check_name(name: str) -> str:
    if name == SOURCE_PROPERTY or len(name) > _MAX_NAME_LENGTH:
        raise ValueError(f"must have at most {_MAX_NAME_LENGTH} characters, and not be {SOURCE_PROPERTY}")
    return name


class Queries(Strict):
    prometheus: Annotated[str, AfterValidator(_check_url)]
    properties: dict[Annotated[LabelKey, AfterValidator(_check_name)], Annotated[str, Field(min_length=1)]] = Field(
        min_length=1, max_length=64
    )
    cluster_label: str = Field("cluster", min_length=1)
    # The standard expects under one write in 30 s for each profile.
    interval_seconds: int = Field(60, ge=30, le=86400)
    keep_seconds: int = Field(3600, ge=0, le=366 * 86400)
    bearer_token_file: str = ""
    ca_file: str = ""


def read_queries(path: str) -> Queries:
    documents = read_documents([path])
    if len(documents) != 1:
        raise InputError(f"{path}: must hold one document, with prometheus and properties")
    (document,) = documents
    if document.ambiguous_keys:
        raise document.error(document.ambiguous_keys[0], "YAML does not read this key as text; put it in quotes")
    try:
        return Queries.model_validate(document.obj)
    except ValidationError as error:
        raise InputError(*(document.error(*problem) for problem in problems(error, Queries))) from None

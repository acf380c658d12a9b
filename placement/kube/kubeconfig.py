"""Reads kubeconfig files by kubectl's rules. No message quotes a value, which might be a secret."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

from placement.kube.errors import BadConfig
from placement.kube.resource import Json

_SECTIONS = ("cluster", "context", "user")


def _beside_its_kubeconfig(path: str, info: ValidationInfo) -> str:
    return os.path.normpath(Path(str(info.context), path)) if path else ""


def _if_it_is_a_path(command: str, info: ValidationInfo) -> str:
    return _beside_its_kubeconfig(command, info) if os.sep in command else command


_File = Annotated[str, AfterValidator(_beside_its_kubeconfig)]


class _Entry(BaseModel):
    # An unknown field may restrict access in a newer kubectl, so it is not passed over.
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=lambda name: name.replace("_", "-"))

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, fields: Any) -> Any:
        return {key: value for key, value in fields.items() if value is not None} if type(fields) is dict else fields

    def _refuse_together(self, *pairs: tuple[str, str]) -> None:
        for pair in pairs:
            if all(getattr(self, field.replace("-", "_")) for field in pair):
                raise ValueError(f"has both {' and '.join(pair)}: remove one")


class Extension(_Entry):
    name: str
    extension: Any = None


class Cluster(_Entry):
    server: str
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: _File = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._refuse_together(
            ("certificate-authority", "certificate-authority-data"),
            ("certificate-authority", "insecure-skip-tls-verify"),
            ("certificate-authority-data", "insecure-skip-tls-verify"),
        )
        return self


class Variable(_Entry):
    name: str
    value: str = ""


class Plugin(_Entry):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"] = Field(
        alias="apiVersion"
    )
    command: Annotated[str, Field(min_length=1), AfterValidator(_if_it_is_a_path)]
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always", ""] = Field("", alias="interactiveMode")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.api_version.endswith("/v1") and not self.interactive_mode:
            raise ValueError("needs interactiveMode: set it to Never, IfAvailable or Always")
        return self


class AuthProvider(_Entry):
    name: str
    config: dict[str, str | None] = {}


class User(_Entry):
    token: str = ""
    token_file: _File = Field("", alias="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: _File = ""
    client_certificate_data: str = ""
    client_key: _File = ""
    client_key_data: str = ""
    as_user: str = Field("", alias="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    auth_provider: AuthProvider | None = None
    exec: Plugin | None = None
    extensions: list[Extension] = []

    @property
    def has_certificate(self) -> bool:
        return bool(self.client_certificate or self.client_certificate_data)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._refuse_together(
            ("token", "username"),
            ("token", "password"),
            ("client-certificate", "client-certificate-data"),
            ("client-key", "client-key-data"),
            ("auth-provider", "exec"),
        )
        if self.token_file and self.username:
            raise ValueError("has both tokenFile and username: remove one")
        if self.has_certificate and not (self.client_key or self.client_key_data):
            raise ValueError("has a client certificate without its key: add client-key")
        if (self.as_uid or self.as_groups or self.as_user_extra) and not self.as_user:
            raise ValueError("has as-uid, as-groups or as-user-extra without `as`: name the user to act as")
        if self.auth_provider and self.auth_provider.name != "oidc":
            raise ValueError(f"has the auth-provider {self.auth_provider.name}, which is not supported: use `exec`")
        return self


class _Context(_Entry):
    cluster: str
    user: str = ""
    namespace: str = ""
    extensions: list[Extension] = []


class Context(NamedTuple):
    name: str
    cluster: Cluster
    user: User
    namespace: str


_E = TypeVar("_E", bound=_Entry)
_Entries = dict[tuple[str, str], tuple[Path, Any]]  # by section and name: the file, and the fields


def read_context(paths: list[Path], wanted: str | None) -> Context:
    """The first file to name an entry, or a current context, wins. Only the entries in use are checked."""
    entries: _Entries = {}
    for path in paths:
        current, found = _read_file(path)
        wanted, entries = wanted or current, found | entries
    if not wanted or ("context", wanted) not in entries:
        known = sorted(name for section, name in entries if section == "context")
        problem = f"has no context {wanted!r}" if wanted else "has no current context"
        advice = f"pass --context with one of {', '.join(known)}" if known else "pass another --kubeconfig"
        raise BadConfig(f"{listing(paths)} {problem}: {advice}")

    def parse(model: type[_E], section: str, name: str) -> _E:
        if (section, name) not in entries:
            raise BadConfig(f"{listing(paths)} has no {section} {name!r}: add it, or correct the context {wanted!r}")
        path, fields = entries[section, name]
        try:
            return model.model_validate(fields or {}, context=path.absolute().parent)
        except ValidationError as error:
            raise BadConfig(f"{section} {name!r} in {path}: {_fault(error)}") from None

    context = parse(_Context, "context", wanted)
    user = parse(User, "user", context.user) if context.user else User.model_validate({})
    return Context(wanted, parse(Cluster, "cluster", context.cluster), user, context.namespace or "default")


def listing(paths: Iterable[Path]) -> str:
    return os.pathsep.join(map(str, paths))


class _Loader(yaml.SafeLoader):
    """Leaves a time as text, as kubectl does."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _read_file(path: Path) -> tuple[str, _Entries]:
    entries: _Entries = {}
    try:
        text = path.read_bytes()
        # YAML allows no tab before a value, and JSON has a raw one nowhere else.
        text = text.replace(b"\t", b" ") if text.lstrip().startswith(b"{") else text
        document: Json = next(yaml.load_all(text, _Loader), {}) or {}
        for section in _SECTIONS:
            for entry in document.get(f"{section}s") or []:
                if (key := (section, str(entry["name"]))) in entries:
                    raise BadConfig(f"{path} has two {section}s named {key[1]!r}: remove one")
                entries[key] = path, entry.get(section)
        return str(document.get("current-context") or ""), entries
    except OSError as error:
        raise BadConfig(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        raise BadConfig(f"{path} is not a valid kubeconfig: check it with `kubectl config view`") from None


def _fault(error: ValidationError) -> str:
    first = error.errors()[0]
    # A slip such as `{token:abc}` makes a secret part of a field's name.
    field = ".".join(re.split(r"[^\w-]", str(step))[0] for step in first["loc"])
    if first["type"] == "extra_forbidden":
        return f"the field {field} is not supported: correct or remove it"
    if first["type"] == "value_error":
        return f"{field or 'it'} {first['ctx']['error']}"
    return f"{field or 'the entry'}: {first['msg']}"

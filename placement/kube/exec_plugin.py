"""Runs a kubeconfig's credential plugin."""

import asyncio
import base64
import math
import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import orjson
from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from placement.kube.errors import BadConfig
from placement.kube.kubeconfig import Cluster, Plugin
from placement.kube.resource import Json

_PLUGIN_SECONDS = 120  # a plugin may wait for someone to log in
_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"


class Issued(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: AwareDatetime | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if bool(self.client_certificate_data) != bool(self.client_key_data) or not (self.token or self.client_key_data):
            raise ValueError("needs a token, or a certificate and its key")
        return self

    def renew_at(self) -> float:
        now, expiry = time.time(), self.expiration_timestamp
        return now + 0.8 * (expiry.timestamp() - now) if expiry else math.inf


class _Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    api_version: str
    kind: Literal["ExecCredential"] = "ExecCredential"
    status: Issued


async def run_plugin(plugin: Plugin, cluster: Cluster) -> Issued:
    subject = f"the kubeconfig's credential plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise BadConfig(f"{subject} has interactiveMode Always: run this on a terminal")
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    variables = {each.name: each.value for each in plugin.env}
    variables["KUBERNETES_EXEC_INFO"] = orjson.dumps(request, option=orjson.OPT_NON_STR_KEYS).decode()
    try:
        code, output = await _run([plugin.command, *plugin.args], variables, interactive)
    except FileNotFoundError:
        raise BadConfig(f"{subject} was not found: {plugin.install_hint or 'install it'}") from None
    except TimeoutError:
        raise BadConfig(f"{subject} did not end in {_PLUGIN_SECONDS} s: log in, and try again") from None
    except (OSError, ValueError):
        raise BadConfig(f"{subject} cannot be started: check that it is executable, and its args and env") from None
    if code:
        raise BadConfig(f"{subject} failed with exit code {code}: see what it printed, and log in")
    with suppress(ValidationError):  # the error would quote the credential
        answer = _Answer.model_validate_json(output)
        if answer.api_version == plugin.api_version:
            return answer.status
    raise BadConfig(f"{subject} printed no usable ExecCredential of {plugin.api_version}: check its apiVersion")


async def _run(command: list[str], variables: dict[str, str], interactive: bool) -> tuple[int, bytes]:
    """The plugin shares our stderr, where it shows its prompts and login codes."""
    program = shutil.which(command[0]) or command[0]  # by our PATH, as kubectl does, and not the plugin's own
    process = await asyncio.create_subprocess_exec(
        program,
        *command[1:],
        env=os.environ | variables,
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    )
    try:
        async with asyncio.timeout(_PLUGIN_SECONDS):
            output, _ = await process.communicate()
            return await process.wait(), output
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()


def _cluster_info(cluster: Cluster) -> Json:
    info = cluster.model_dump(by_alias=True, exclude_defaults=True, exclude={"certificate_authority", "extensions"})
    if cluster.certificate_authority:
        info["certificate-authority-data"] = base64.b64encode(Path(cluster.certificate_authority).read_bytes()).decode()
    info["config"] = next((each.extension for each in cluster.extensions if each.name == _CLUSTER_EXTENSION), None)
    return info

"""What cordon, drain and uncordon share: a taint of ours on a cluster's Member, and the annotation that keeps it."""

import re
import time
from collections.abc import Callable, Collection

from placement.api import names
from placement.api.maintenance import EFFECTS, MAX_REASON, Maintenance, maintenance_in
from placement.api.names import Json, Kind, Ref
from placement.api.times import format_time
from placement.cli.errors import BadInputError, FailedError
from placement.kube.client import Client
from placement.kube.errors import Conflict, Forbidden, NotFound, NotInstalled
from placement.kube.resource import BuiltIn

_SELF_REVIEW = BuiltIn("authentication.k8s.io", "SelfSubjectReview", "selfsubjectreviews")
_ATTEMPTS = 5


async def find_cluster(client: Client, text: str, namespace: str | None) -> Ref:
    """A bare name is looked for in every inventory. A Member counts too, as it outlives its profile.

    Failing that, the text may be a profile's display name.
    """

    async def listed(kind: Kind, where: str) -> list[Json]:
        try:
            return await client.list(kind, where)
        except Forbidden:
            return await client.list(kind, where or client.namespace)

    asked = Ref.parse(text)
    if not re.fullmatch("[a-z0-9-]*", asked.namespace):  # as in an ARN
        asked = Ref("", text)
    where = asked.namespace or namespace or ""
    profiles = await listed(names.PROFILE, where)
    found = {ref for ref in map(Ref.of, [*profiles, *await listed(names.MEMBER, where)]) if ref.name == asked.name}
    found = found or {Ref.of(each) for each in profiles if names.display_name_of(each) == asked.name}
    if not found:
        raise FailedError(f"there is no ClusterProfile {asked.name}" + (f" in namespace {where}" if where else ""))
    return only_one(found)


def only_one(namesakes: Collection[Ref]) -> Ref:
    first, *others = found = sorted(namesakes)
    if others:
        raise BadInputError(f"several clusters are named {first.name}: say which of {', '.join(map(str, found))}")
    return first


async def read_member(client: Client, cluster: Ref) -> Json:
    """Or a new one."""
    try:
        return await client.get(names.MEMBER, *cluster)
    except NotFound:
        return {"apiVersion": names.API_VERSION, "kind": names.MEMBER.kind, "metadata": cluster._asdict()}


def cordoned(member: Json, key: str, asked: Maintenance) -> Json:
    """With a cordon or drain. One that is there already keeps its time, and what is not asked anew."""
    annotations, taints = _annotations(member), _taints(member)
    own = next((taint for taint in taints if taint["key"] == key), None)
    if known := maintenance_in(annotations).get(key):
        asked = known.model_copy(update={name: it for name in ("reason", "to") if (it := getattr(asked, name))})
    elif own:
        asked = asked.model_copy(update={"at": own.get("timeAdded")})
    taints += [] if own else [{"key": key, "effect": EFFECTS[key]} | ({"timeAdded": asked.at} if asked.at else {})]
    annotations[key] = annotations[key] if asked == known else asked.model_dump_json(exclude_defaults=True)
    if key == names.DRAIN_TAINT:
        annotations.pop(names.RESTORE_ANNOTATION, None)
    return _with(member, annotations, taints)


def uncordoned(member: Json, *, restore: bool = False, keys: Collection[str] = EFFECTS.keys()) -> Json:
    annotations, taints = _annotations(member), _taints(member)
    times = [taint.get("timeAdded") for taint in taints if taint["key"] == names.DRAIN_TAINT]
    if drain := maintenance_in(annotations).get(names.DRAIN_TAINT):
        times = [drain.at]
    if restore and times:
        annotations[names.RESTORE_ANNOTATION] = times[0] or ""
    kept = {key: value for key, value in annotations.items() if key not in keys}
    return _with(member, kept, [taint for taint in taints if taint["key"] not in keys])


def is_cordoned(member: Json) -> bool:
    return not EFFECTS.keys().isdisjoint([*_annotations(member), *(taint["key"] for taint in _taints(member))])


async def asked_now(client: Client, reason: str = "", to: Ref | None = None) -> Maintenance:
    if len(reason) > MAX_REASON:
        raise BadInputError(f"--reason has {len(reason)} characters; the limit is {MAX_REASON}")
    try:
        by = (await client.create(_SELF_REVIEW, {}))["status"]["userInfo"]["username"]
    except (Forbidden, NotInstalled):
        by = ""
    return Maintenance(at=format_time(int(time.time())), by=by, reason=reason, to=str(to or ""))


async def amend(client: Client, cluster: Ref, change: Callable[[Json], Json], *, dry_run: bool) -> bool:
    """Changes a Member's taints and annotations. Returns whether they were otherwise."""
    for _ in range(_ATTEMPTS):
        member = await read_member(client, cluster)
        changed = change(member)
        if (_annotations(changed), _taints(changed)) == (_annotations(member), _taints(member)):
            return False
        try:
            if version := member["metadata"].get("resourceVersion"):
                annotations = dict.fromkeys(_annotations(member)) | _annotations(changed)
                metadata = {"resourceVersion": version, "annotations": annotations}
                patch = {"metadata": metadata, "spec": {"taints": _taints(changed) or None}}
                await client.patch(names.MEMBER, *cluster, patch, dry_run=dry_run)
            else:
                await client.create(names.MEMBER, changed, dry_run=dry_run)
        except Conflict:
            continue
        return True
    raise FailedError(f"the Member {cluster} keeps changing; try again")


def _annotations(member: Json) -> dict[str, str]:
    return dict(member["metadata"].get("annotations") or {})


def _taints(member: Json) -> list[Json]:
    return list((member.get("spec") or {}).get("taints") or ())


def _with(member: Json, annotations: dict[str, str], taints: list[Json]) -> Json:
    spec = (member.get("spec") or {}) | {"taints": taints}
    return member | {"metadata": member["metadata"] | {"annotations": annotations}, "spec": spec}

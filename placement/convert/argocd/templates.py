"""Where a template would read something else from the plugin than from the `clusters` generator."""

import re
from collections.abc import Iterator, Mapping

from placement.api.applicationset import dig
from placement.api.text import clip, some
from placement.convert.argocd.fleet import Registered, described
from placement.convert.argocd.go_template import Reads, reads_of
from placement.convert.notes import Notes


def check(spec: object, generated: Mapping[str, Registered], notes: Notes) -> None:
    texts, options = list(_texts(spec)), dig(spec, "goTemplateOptions")
    fields_too = isinstance(options, list) and "missingkey=zero" in options
    reads = reads_of(texts if dig(spec, "goTemplate") else (), fields_too=fields_too)
    if () in reads.whole:
        notes.refuse("spec", "reads all parameters at once, and a plugin adds one, generator; name those that it needs")
    _check_withheld("\n".join(texts), reads, generated, notes)
    _check_absent(reads, generated, notes)


def _check_withheld(text: str, reads: Reads, generated: Mapping[str, Registered], notes: Notes) -> None:
    """What may be a credential stays in the Secret."""
    readers: dict[str, list[str]] = {}
    for name, each in generated.items():
        if not (cluster := each.secret.cluster):
            continue
        for part, keys in (
            ("labels", each.labels.keys() - cluster.labels.keys()),
            ("annotations", each.annotations.keys() - cluster.annotations.keys()),
        ):
            named = [key for key in sorted(keys) if ("metadata", part, key) in reads.keys or _names(text, part, key)]
            any_key = ("metadata", part, None) in reads.keys or reads.whole & {("metadata",), ("metadata", part)}
            turns = ("metadata", part) in reads.tested and not getattr(cluster, part)
            everything = [f"all of metadata.{part}"] if keys and (any_key or turns) else []
            for what in [f"metadata.{part}.{key}" for key in named] or everything:
                readers.setdefault(what, []).append(described(name, cluster))
    for what, clusters in readers.items():
        notes.refuse(
            "spec", f"reads {clip(what, 400)}, but for {some(clusters)} what may be a credential is not served"
        )


def _names(text: str, part: str, key: str) -> bool:
    return key in text and bool(re.search(rf"""({part}\.|["`]){re.escape(key)}(?![-\w./])""", text))


def _check_absent(reads: Reads, generated: Mapping[str, Registered], notes: Notes) -> None:
    for part, key in sorted({(str(path[1]), path[2]) for path in reads.bare}, key=str):
        lacking = [described(name, it.secret.cluster) for name, it in generated.items() if key not in getattr(it, part)]
        what = f"a computed key of metadata.{part}" if key is None else f"metadata.{part}.{key}"
        advice = f'would get "<no value>" for {what}, in place of ""; first write | default "" after it'
        if key is None:
            notes.refuse("spec", f"a cluster that lacks it {advice}")
        elif lacking:
            notes.refuse("spec", f"{some(lacking)} {advice}")
        else:
            notes.warn("spec", f"a new cluster that lacks it {advice}")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value

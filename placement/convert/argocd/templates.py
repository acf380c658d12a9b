"""Where a template would read something else from the plugin than from the `clusters` generator."""

import re
from collections.abc import Collection, Iterator, Mapping

from placement.api.applicationset import dig
from placement.api.text import clip, some
from placement.convert.argocd.fleet import Registered, described
from placement.convert.notes import Notes

_ACTION = re.compile(r"\{\{((?:(?!\{\{|\}\}).)*)", re.S)
_LOOKUP = re.compile(
    r"""\bindex\s+\$?\.metadata\.(labels|annotations)\s+["`]([^"`]*)["`]|\.metadata\.(labels|annotations)\.(\w+)"""
)
_TAKES_NIL = re.compile(r"""^[-\s]*(if|else if|with)\s+(not\s+|eq\s+|ne\s+)?\(?$|\bdefault\s+("[^"]*"|\S+)\s+\(?$""")
_THEN_DEFAULT = re.compile(r"\s*\)?\s*\|\s*default\b")
_WHOLE = re.compile(r"""\.metadata(?:\.(labels|annotations))?(?![\w.])(?!\s+["`])""")


def check(spec: object, generated: Mapping[str, Registered], notes: Notes) -> None:
    texts = list(_texts(spec))
    actions = [action for text in texts for action in _ACTION.findall(text)]
    _check_withheld("\n".join(texts), actions, generated, notes)
    if dig(spec, "goTemplate"):
        options = dig(spec, "goTemplateOptions")
        _check_absent(actions, generated, notes, fields_too=isinstance(options, list) and "missingkey=zero" in options)


def _check_withheld(text: str, actions: Collection[str], generated: Mapping[str, Registered], notes: Notes) -> None:
    """What may be a credential stays in the Secret."""
    whole = {found[1] for action in actions for found in _WHOLE.finditer(action)}
    readers: dict[str, list[str]] = {}
    for name, each in generated.items():
        if not (cluster := each.secret.cluster):
            continue
        for part, keys in (
            ("labels", each.labels.keys() - cluster.labels.keys()),
            ("annotations", each.annotations.keys() - cluster.annotations.keys()),
        ):
            read = [f"metadata.{part}.{key}" for key in sorted(keys) if _names(text, part, key)]
            for what in read or ([f"all of metadata.{part}"] if keys and whole & {None, part} else []):
                readers.setdefault(what, []).append(described(name, cluster))
    for what, clusters in readers.items():
        notes.refuse(
            "spec", f"reads {clip(what, 400)}, but for {some(clusters)} what may be a credential is not served"
        )


def _names(text: str, part: str, key: str) -> bool:
    return key in text and bool(re.search(rf"""({part}\.|["`]){re.escape(key)}(?![-\w./])""", text))


def _check_absent(
    actions: Collection[str], generated: Mapping[str, Registered], notes: Notes, *, fields_too: bool
) -> None:
    """A plugin's maps are untyped, so Go gives nil for an absent key where the generator's give an empty string."""
    bare = {
        (found[1] or found[3], found[2] or found[4])
        for action in actions
        for found in _LOOKUP.finditer(action)
        if (found[1] or fields_too)
        and not (_TAKES_NIL.search(action[: found.start()][-200:]) or _THEN_DEFAULT.match(action, found.end()))
    }
    for part, key in sorted(bare, key=str):
        lacking = [described(name, it.secret.cluster) for name, it in generated.items() if key not in getattr(it, part)]
        advice = f'would get "<no value>" for metadata.{part}.{key}, in place of ""; first write | default "" after it'
        if lacking:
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

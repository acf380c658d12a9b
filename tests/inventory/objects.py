"""Cluster Secrets for the tests. Their addresses are never dialled."""

import base64
import json

TOKEN = "t0ken-that-must-stay-in-the-secret"
ARN = "arn:aws:eks:eu-north-1:111122223333:cluster/Shop_1"


def b64(text):
    return base64.b64encode(text.encode()).decode()


def secret(own, name=None, server=None, *, labels=None, annotations=None, config=None, created=None, **data):
    data |= {
        "name": own if name is None else name,
        "server": f"https://{own}.invalid" if server is None else server,
        "config": config if isinstance(config, str) else json.dumps(config or {"bearerToken": TOKEN}),
    }
    metadata = {"name": own, "labels": {"argocd.argoproj.io/secret-type": "cluster"} | (labels or {})}
    metadata |= {"annotations": annotations} if annotations else {}
    metadata |= {"creationTimestamp": f"{created}-01-01T00:00:00Z"} if created else {}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {k: b64(v) for k, v in data.items()}}

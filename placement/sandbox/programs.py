"""Finds the Kubernetes programs, and fetches those that the machine lacks.

Each conda-forge package gets a folder of its own in the user's cache, so only what is needed is fetched.
A folder counts once it has a marker, which is written last: an interrupted fetch is simply done again.
"""

import asyncio
import contextlib
import os
import shutil
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from placement.sandbox.errors import SandboxError

_SERVER = "kubernetes-server=1.34.3"
PACKAGES = {
    "etcd": "etcd=3.4.16",
    "kube-apiserver": _SERVER,
    "kube-scheduler": _SERVER,
    "kube-controller-manager": _SERVER,
    "kubectl": "kubernetes-client=1.34.3",
    "helm": "kubernetes-helm=4.2.0",
    "argocd": "argocd-cli=3.4.3",
    "redis-server": "redis-server=8.8.0",
}
_MARKER = ".complete"
_ALTERNATIVE = "put it on PATH or in the folder that KUBEBUILDER_ASSETS names"


def find(*names: str) -> dict[str, Path]:
    """Each program's path: from KUBEBUILDER_ASSETS, else PATH, else the cache, which is filled on first use."""
    return {name: _installed(name) or _cached(name) for name in names}


def _installed(name: str) -> Path | None:
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    path = (assets and shutil.which(name, path=assets)) or shutil.which(name)
    return Path(path).absolute() if path else None


def _cached(name: str) -> Path:
    if name not in PACKAGES:
        raise SandboxError(f"{name} was not found: {_ALTERNATIVE}")
    package = PACKAGES[name]
    try:
        import filelock
        import platformdirs

        cache = platformdirs.user_cache_path("placement") / "programs"
        prefix = cache / package.replace("=", "-")
        program = prefix / "bin" / name
        if not _is_complete(program):
            cache.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(f"{prefix}.lock"):
                if not _is_complete(program):
                    _fetch(package, prefix)
    except ImportError:
        raise SandboxError(
            f"{name} was not found: install placement with its `sandbox` extra to have it fetched, or {_ALTERNATIVE}"
        ) from None
    except OSError as error:
        raise SandboxError(f"cannot store {name}: {error}; set XDG_CACHE_HOME to a writable folder") from error
    return program


def _is_complete(program: Path) -> bool:
    return (program.parent.parent / _MARKER).exists() and program.exists()


def _fetch(package: str, prefix: Path) -> None:
    downloads = prefix.with_name(f"{prefix.name}.downloads")
    shutil.rmtree(prefix, ignore_errors=True)
    print(f"Fetching {package} from conda-forge, once, into {prefix.parent}", file=sys.stderr)
    _run(_install(package, prefix, downloads))
    (prefix / _MARKER).touch()
    shutil.rmtree(downloads, ignore_errors=True)


def _run(work: Coroutine[None, None, None]) -> None:
    """Run a coroutine on a loop of its own, whether or not the caller is inside one."""
    with ThreadPoolExecutor(1) as pool, contextlib.closing(asyncio.new_event_loop()) as loop:
        task = loop.create_task(work)
        finished = pool.submit(loop.run_until_complete, task)
        try:
            finished.result()
        finally:
            loop.call_soon_threadsafe(task.cancel)  # or Ctrl-C would wait for the download
            wait([finished])


async def _install(package: str, prefix: Path, downloads: Path) -> None:
    import rattler
    from rattler.exceptions import SolverError

    try:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=prefix.with_name("index")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())
    except SolverError as error:
        raise SandboxError(f"conda-forge has no {package} for {sys.platform} on this CPU: {_ALTERNATIVE}") from error
    except Exception as error:  # rattler's errors share no base class
        cause = " ".join(str(error).split())[:200]
        raise SandboxError(f"cannot fetch {package} ({cause}): check the network, or {_ALTERNATIVE}") from error

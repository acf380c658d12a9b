"""Runs functions in forked copies of this process.

A copy is a snapshot that costs little to take. What its function changes is thrown away with it, the loop
goes on meanwhile, and a caller that is cancelled stops the work at once.
"""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack

MOST_COPIES = min(os.cpu_count() or 1, 8)
_LENGTH_BYTES = 8


class NoAnswerError(Exception):
    pass


async def in_copies(works: Sequence[Callable[[], bytes]]) -> list[bytes]:
    """Side by side. All are forked before the loop runs again, so they see the same state."""
    async with AsyncExitStack() as stack:
        sockets: list[socket.socket] = []
        for work in works:
            ours, theirs = socket.socketpair()
            sockets.append(stack.enter_context(ours))
            child = multiprocessing.get_context("fork").Process(
                target=_answer, args=(work, sockets, theirs), daemon=True
            )
            with theirs:
                child.start()
            stack.push_async_callback(asyncio.to_thread, child.join)
            stack.callback(child.kill)
        return [await _read(each) for each in sockets]


async def _read(source: socket.socket) -> bytes:
    reader, writer = await asyncio.open_connection(sock=source.dup())
    try:
        return await reader.readexactly(int.from_bytes(await reader.readexactly(_LENGTH_BYTES)))
    except asyncio.IncompleteReadError:
        raise NoAnswerError("the process that worked on it ended early; see the terminal") from None
    finally:
        writer.close()


def _answer(work: Callable[[], bytes], parents: list[socket.socket], own: socket.socket) -> None:
    for each in parents:
        each.close()  # or it would wait for ever on a server that was killed
    signal.set_wakeup_fd(-1)  # or a signal to the copy would stop the server
    gc.disable()  # a collection would make it copy every page
    answer = work()
    own.sendall(len(answer).to_bytes(_LENGTH_BYTES) + answer)

"""What a process has used, from Linux's /proc."""

import os
from pathlib import Path


def memory_mib(pid: int, *, peak: bool = False) -> float:
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmHWM" if peak else "VmRSS"].split()[0]) / 1024


def cpu_seconds(pid: int, *, with_children: bool = False) -> float:
    """Children count once they have ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11 : 15 if with_children else 13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

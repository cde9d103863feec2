"""The servers that install.sh puts in the cache, and the commands that run their programs."""

import os
import platform
import shutil
from pathlib import Path

_CACHE = Path("/var/cache" if os.geteuid() == 0 else os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def folder_of(server):
    return _CACHE / "relix" / server


def command_of(server, program):
    """None if it is not installed. conda-forge builds these for x86-64 only, so elsewhere they are emulated."""
    path = folder_of(server) / "bin" / program
    if not path.exists():
        return None
    if platform.machine() == "x86_64":
        return [path]
    emulator = shutil.which("qemu-x86_64")
    return emulator and [emulator, "-cpu", "max", "-L", folder_of(server) / "x86_64-conda-linux-gnu" / "sysroot", path]

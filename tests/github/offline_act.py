"""Runs act, and the stand-in for GitHub, in a network namespace that has only loopback.

act opens a socket to a public address as it starts; in here that goes nowhere.
"""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

from .stand_in import API_PATH, REPOSITORY, TOKEN, StandIn

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def run_offline(command, fault, **options):
    """Return act's status and log, and the check runs that it left."""
    with ProcessPoolExecutor(1, get_context("fork")) as child:
        return child.submit(_run, command, fault, options).result()


def _run(command, fault, options):
    _leave_the_network()
    with StandIn() as api:
        api.fault_on_every_write = fault
        wiring = [
            f"--env=GITHUB_API_URL={api.url}{API_PATH}",
            f"--env=GITHUB_SERVER_URL={api.url}",
            f"--env=GITHUB_REPOSITORY={REPOSITORY}",
            f"--secret=GITHUB_TOKEN={TOKEN}",
        ]
        done = subprocess.run(
            [*command, *wiring],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
            **options,
        )
    return SimpleNamespace(status=done.returncode, log=done.stdout, runs=api.runs)


def _leave_the_network():
    uid, gid = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if uid else 0)):
        raise PermissionError(ctypes.get_errno(), "cannot make a network namespace")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))

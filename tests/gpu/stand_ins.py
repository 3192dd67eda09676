"""Faulty linkers, and a GPU driver and a compute-sanitizer for machines that have neither."""

import shlex
import subprocess

from support import linkdet, need, read_report, write_files

_FIND_OUTPUT = 'for word; do [ "$previous" = -o ] && out=$word; previous=$word; done'
_DRIVER = """
#include <stdio.h>
#include <string.h>
int cuInit(int flags) { fclose(fopen(TOUCHED, "w")); return STATUS; }
int cuGetErrorString(int status, const char **text) { *text = "no device is detected"; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Stand-in"); return 0; }
int cuDeviceGetAttribute(int *out, int which, int device) { *out = 9 * (which == 75); return 0; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
"""


def script(path, text):
    write_files(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def faulty(path, fault, program=None):
    """A linker that does its work, then the shell command `fault` with the output in $out."""
    real = shlex.quote(str(program or need("ld.bfd")))
    return script(path, f'{real} "$@" || exit\n{_FIND_OUTPUT}\n[ -n "$out" ] || exit 0\n{fault}')


def gpu_driver(folder, status=0, version=99000):
    """Return the variables that find it. It creates `folder`/touched when it is started."""
    write_files(folder, {"driver.c": _DRIVER})
    defines = [f'-DTOUCHED="{folder}/touched"', f"-DSTATUS={status}", f"-DVERSION={version}"]
    command = [need("cc"), "-shared", "-fPIC", *defines, "driver.c", "-o", "libcuda.so.1"]
    subprocess.run(command, cwd=folder, check=True)
    return {"LD_LIBRARY_PATH": str(folder)}


def run(out, linker, *options, env=None):
    """Return how `linkdet run` ended, and its cases by name."""
    env = {"CCCL_TEST_MODE": "", **(env or {})}
    done = linkdet("run", "--linker", linker, "--out", out, *options, env=env)
    assert (out / "report.json").exists(), done.stderr
    return done, {case["name"]: case for case in read_report(out)["cases"]}

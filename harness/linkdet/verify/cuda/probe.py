"""Asks NVIDIA's driver for its first GPU, and prints the answer as JSON: `python probe.py`.

A broken driver can hang or crash its caller, so this runs apart from linkdet.
"""

import ctypes
import json
import sys

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76


def main() -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit("NVIDIA's driver (libcuda.so.1) is not installed")

    def call(name: str, *args: object) -> None:
        if status := getattr(driver, name)(*args):
            text = ctypes.c_char_p()
            driver.cuGetErrorString(status, ctypes.byref(text))
            sys.exit(f"{name} returned {status}: {(text.value or b'unknown error').decode()}")

    def number(name: str, *args: object) -> int:
        value = ctypes.c_int()
        call(name, ctypes.byref(value), *args)
        return value.value

    call("cuInit", 0)
    device = number("cuDeviceGet", 0)
    name = ctypes.create_string_buffer(256)
    call("cuDeviceGetName", name, len(name), device)
    major = number("cuDeviceGetAttribute", CAPABILITY_MAJOR, device)
    minor = number("cuDeviceGetAttribute", CAPABILITY_MINOR, device)
    version = number("cuDriverGetVersion")
    answer = {
        "name": name.value.decode(errors="replace"),
        "architecture": f"sm_{major}{minor}",
        "cuda": (version // 1000, version % 1000 // 10),
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main()

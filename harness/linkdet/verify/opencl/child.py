"""Builds one OpenCL program and launches its kernels: `python child.py JOB.json`.

Without a job it prints the platform's version.

A badly linked kernel takes its process down, so this runs apart from linkdet, and imports only
the standard library. Each step is named in the job's progress file before it starts.
"""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

DEVICE_TYPE_CPU = c_uint64(2)
READ_WRITE_COPY = c_uint64(1 | 32)
PROGRAM_BINARY_SIZES, PROGRAM_BINARIES, PROGRAM_BUILD_LOG = 0x1165, 0x1166, 0x1183
PLATFORM_VERSION, EVENT_STATUS = 0x0901, 0x11D3
SIZE_KEYS = ("global", "local")


class Session:
    """A context and a queue on the first platform's CPU device."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libOpenCL.so.1")
        self.platform, self.device = c_void_p(), c_void_p()
        self.call("clGetPlatformIDs", 1, byref(self.platform), None)
        self.call("clGetDeviceIDs", self.platform, DEVICE_TYPE_CPU, 1, byref(self.device), None)
        self.context = self.create("clCreateContext", None, 1, byref(self.device), None, None)
        self.queue = self.create("clCreateCommandQueue", self.context, self.device, c_uint64(0))

    def call(self, name: str, *args: object) -> None:
        if status := getattr(self.library, name)(*args):
            sys.exit(f"{name} returned {status}")

    def create(self, name: str, *args: object) -> c_void_p:
        function, status = getattr(self.library, name), c_int()
        function.restype = c_void_p
        handle = function(*args, byref(status))
        if status.value:
            sys.exit(f"{name} returned {status.value}")
        return c_void_p(handle)

    def version(self) -> str:
        text = ctypes.create_string_buffer(1024)
        size = c_size_t(len(text))
        self.call("clGetPlatformInfo", self.platform, PLATFORM_VERSION, size, text, None)
        return text.value.decode(errors="replace")

    def build(self, data: bytes, is_binary: bool, options: str) -> c_void_p:
        text, size = byref(c_char_p(data)), byref(c_size_t(len(data)))
        if is_binary:
            args = (self.context, 1, byref(self.device), size, text, None)
            program = self.create("clCreateProgramWithBinary", *args)
        else:
            program = self.create("clCreateProgramWithSource", self.context, 1, text, size)
        if status := self.library.clBuildProgram(program, 0, None, options.encode(), None, None):
            log = ctypes.create_string_buffer(1 << 20)
            self.library.clGetProgramBuildInfo(
                program, self.device, PROGRAM_BUILD_LOG, c_size_t(len(log)), log, None
            )
            sys.exit(f"clBuildProgram returned {status}\n{log.value.decode(errors='replace')}")
        return program

    def launch(self, program: c_void_p, launch: dict[str, Any]) -> dict[int, str]:
        """Run one kernel. Return each buffer's contents afterwards, by the argument's index."""
        kernel = self.create("clCreateKernel", program, launch["kernel"].encode())
        buffers = {}
        for index, argument in enumerate(launch["args"]):
            data = bytes.fromhex(argument["bytes"])
            size = c_size_t(len(data))
            # Local memory has only a size.
            value = data if argument["kind"] == "scalar" else None
            if argument["kind"] == "buffer":
                memory = self.create("clCreateBuffer", self.context, READ_WRITE_COPY, size, data)
                buffers[index] = memory, len(data)
                size, value = c_size_t(ctypes.sizeof(memory)), bytes(memory)
            self.call("clSetKernelArg", kernel, index, size, value)
        dimensions = len(launch["global"])
        sizes = [(c_size_t * dimensions)(*launch[k]) if launch[k] else None for k in SIZE_KEYS]
        event, status = c_void_p(), c_int()
        args = (self.queue, kernel, dimensions, None, *sizes, 0, None, byref(event))
        self.call("clEnqueueNDRangeKernel", *args)
        self.call("clFinish", self.queue)
        # Newer pocl reports a kernel that it could not load here, and nowhere else.
        self.call("clGetEventInfo", event, EVENT_STATUS, c_size_t(4), byref(status), None)
        if status.value:
            sys.exit(f"the kernel's event has status {status.value}")
        return {index: self.read(*buffer).hex() for index, buffer in buffers.items()}

    def read(self, memory: c_void_p, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        args = (self.queue, memory, 1, c_size_t(0), c_size_t(size), data, 0, None, None)
        self.call("clEnqueueReadBuffer", *args)
        return data.raw

    def binary(self, program: c_void_p) -> bytes:
        size, word = c_size_t(), c_size_t(ctypes.sizeof(c_void_p))
        self.call("clGetProgramInfo", program, PROGRAM_BINARY_SIZES, word, byref(size), None)
        data = ctypes.create_string_buffer(size.value)
        pointer = ctypes.cast(data, c_void_p)
        self.call("clGetProgramInfo", program, PROGRAM_BINARIES, word, byref(pointer), None)
        return data.raw


def perform(job: dict[str, Any]) -> None:
    def step(name: str) -> None:
        Path(job["progress"]).write_text(name, encoding="utf-8")

    step("starting pocl")
    session = Session()
    step("building the program")
    program = session.build(Path(job["program"]).read_bytes(), job["is_binary"], job["options"])
    results = []
    for launch in job["launches"]:
        step(f"running {launch['title']}")
        results.append(session.launch(program, launch))
    if job["save_binary"]:
        step("asking for the program's binary")
        Path(job["save_binary"]).write_bytes(session.binary(program))
    Path(job["results"]).write_text(json.dumps(results))


if __name__ == "__main__":
    if sys.argv[1:]:
        perform(json.loads(Path(sys.argv[1]).read_text()))
    else:
        print(Session().version())

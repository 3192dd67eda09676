"""OpenCL cases: pocl links each kernel with the linker under test."""

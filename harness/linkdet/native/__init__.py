"""The C helpers that show a linker another machine: a preload library and a tracer."""

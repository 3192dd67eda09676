"""The container that the linker runs in: its image, and what it sees of the runner."""

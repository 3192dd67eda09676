"""Which of the linker's functions a run reached, and which of those that a diff changes."""

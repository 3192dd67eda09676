"""The log of a run, and the pure judge of it. Nothing here starts a process or reads a clock."""

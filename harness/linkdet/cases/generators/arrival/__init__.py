"""What a generator writes as objects, brought to the linker's other readers."""

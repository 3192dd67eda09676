"""The dialects of linker command lines."""

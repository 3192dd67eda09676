"""From addresses in the linker to its functions, files and lines."""

"""What linkdet knows about each linker, and how it recognises one."""

"""Getting a report onto GitHub: the check run, its links and its annotations."""

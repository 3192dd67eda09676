"""A whole run: its cases, its workers, its time and its out folder."""

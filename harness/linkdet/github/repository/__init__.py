"""The repository as the job has checked it out: its commit, its change and its files."""

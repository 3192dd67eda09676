"""A bundle is the folder that replays one finding: writing, replaying and reducing it."""

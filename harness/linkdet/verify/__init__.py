"""Checking that what was linked is right: running it and inspecting it."""

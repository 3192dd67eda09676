"""Listing each place that differs in its own right, and checking what passes for an echo."""

"""Saying how one part differs from its counterpart. `blame` then decides which is the cause."""

"""Saying how one part differs from its counterpart. echoes.py then decides which is the cause."""

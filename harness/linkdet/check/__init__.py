"""Relinking under conditions, and blaming a difference on the right ones."""

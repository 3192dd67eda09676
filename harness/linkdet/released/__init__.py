"""What programs that were written against an earlier release need, and nothing else does."""

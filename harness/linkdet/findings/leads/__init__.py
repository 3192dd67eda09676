"""Which lines of a change a finding points to."""

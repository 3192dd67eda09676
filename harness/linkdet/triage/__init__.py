"""From observations to findings: what to try next, what differs, and what is excused."""

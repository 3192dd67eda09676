"""Two files side by side: which bytes differ, and which part corresponds to which."""

"""The Action: its inputs, the container that it starts, and the Checks API."""

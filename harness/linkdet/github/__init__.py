"""The Action: its inputs, the container that it starts, and the Checks API."""

# In seconds: the limit for a request to the API, and all that may be lost to its outages.
TIMEOUT, MAX_WAIT = 15, 120

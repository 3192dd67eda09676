"""One link under one mix of conditions gives one observation."""

"""Planners that use the scheduler: to find a race, to name its code, and to show it again."""

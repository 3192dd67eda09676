"""Deciding what to try next. A planner can only add observations to a history."""

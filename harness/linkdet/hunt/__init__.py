"""`linkdet hunt`: random cases from the generators, checked until the budget ends."""

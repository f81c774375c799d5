"""The three families of NATURAL PLAN as typed constraint problems."""

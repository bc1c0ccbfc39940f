"""The kinds of column, a class each. `kinds.py` lists them."""

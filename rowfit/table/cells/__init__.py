"""From text to numbers, dates and category labels. Start at kinds.py, which calls the others."""

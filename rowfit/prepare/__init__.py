"""From a Table to a Dataset: which columns, the split, and the scaled matrix."""

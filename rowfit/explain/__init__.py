"""Numbers about a model: scores, importance, effects, Shapley values and the diagnosis."""

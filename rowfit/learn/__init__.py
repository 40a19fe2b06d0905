"""From a Dataset to weighted predictors and their intervals."""

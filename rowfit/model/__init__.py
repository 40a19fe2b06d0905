"""What predicts: inputs, neighbours, the blend and intervals. model.py puts them together."""

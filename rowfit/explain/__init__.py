"""Telling people about a run: scores, diagnosis, pictures and TensorBoard."""

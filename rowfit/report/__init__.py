"""Showing those numbers: the terminal, TensorBoard, figures and the page."""

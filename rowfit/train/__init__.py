"""What fits a model: plans, the loop, the blend, calibration, the line and trials."""

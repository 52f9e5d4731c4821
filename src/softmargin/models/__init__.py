"""Fitted state and prediction. Nothing here imports scikit-learn."""

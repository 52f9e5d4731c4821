"""From a data set to a tuned model: its features, settings, calibration and thresholds."""

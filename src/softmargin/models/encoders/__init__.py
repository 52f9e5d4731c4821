"""Pretrained sentence encoders, which turn a text into a vector."""

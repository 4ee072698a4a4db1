"""Noise models: how true (label, group) cells turn into observed ones, and back."""

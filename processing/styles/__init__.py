"""Renderers, labels and map tips of output layers."""

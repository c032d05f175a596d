"""Catchments, neighbours, autocorrelation and regression."""

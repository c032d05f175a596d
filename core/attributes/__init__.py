"""Clustering tools for the attributes of any layer."""

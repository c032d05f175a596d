"""Stations compared by how often their visitors come."""

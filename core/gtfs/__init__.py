"""Stations and links from a GTFS feed."""

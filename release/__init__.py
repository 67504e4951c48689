"""Builds what users install."""

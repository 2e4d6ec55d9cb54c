"""Retiring a group, shifting between two, and the journal."""

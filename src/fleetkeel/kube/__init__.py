"""Cordoning, evicting and node readiness."""

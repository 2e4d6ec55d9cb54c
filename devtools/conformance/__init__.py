"""Runs Fleetkeel and the real hashicorp/aws through the same configurations."""

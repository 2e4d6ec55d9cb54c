"""The one place that decides whether a disruption may happen. `admission.py` lists its rules."""

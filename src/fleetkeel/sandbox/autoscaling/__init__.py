"""Auto Scaling. `service` answers calls; `scaling` makes each group follow its settings."""

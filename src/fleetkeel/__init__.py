"""Auto Scaling groups in Terraform and OpenTofu that get along with autoscalers."""

__version__ = "0.1.0"

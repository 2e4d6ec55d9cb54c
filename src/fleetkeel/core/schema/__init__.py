"""The one table of arguments: their Terraform types, their meaning and their API names."""

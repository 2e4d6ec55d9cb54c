# Hooks are kept as declared: added, edited, removed and repaired on the running group.

terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "heartbeats" {
  description = "The heartbeat timeout of each termination hook, by name."
  type        = map(number)
  default     = { drain = 300, audit = 60 }
}

variable "on_hook_change" {
  type    = string
  default = "update"
}

resource "aws_autoscaling_group" "workers" {
  provider = fleetkeel

  name                = "workers"
  min_size            = 3
  max_size            = 20
  vpc_zone_identifier = var.subnet_ids

  launch_template {
    id = var.launch_template_id
  }

  dynamic "initial_lifecycle_hook" {
    for_each = var.heartbeats
    content {
      name                 = initial_lifecycle_hook.key
      heartbeat_timeout    = initial_lifecycle_hook.value
      lifecycle_transition = "autoscaling:EC2_INSTANCE_TERMINATING"
    }
  }

  policy {
    on_hook_change = var.on_hook_change
  }
}

terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

variable "name" { type = string }
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }
variable "target_group_arns" { type = list(string) }
variable "tags" { type = map(string) }

variable "lifecycle_policy" {
  description = "What a lifecycle block cannot be: an ordinary input."
  type = object({
    shared          = optional(list(string))
    ignore_changes  = optional(list(string))
    exclusive       = optional(list(string))
    prevent_destroy = optional(bool)
  })
}

resource "aws_autoscaling_group" "this" {
  provider = fleetkeel

  name                = var.name
  min_size            = 1
  max_size            = 10
  desired_capacity    = 2
  vpc_zone_identifier = var.subnet_ids
  target_group_arns   = var.target_group_arns

  launch_template {
    id = var.launch_template_id
  }

  dynamic "tag" {
    for_each = var.tags
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = true
    }
  }

  policy {
    shared          = var.lifecycle_policy.shared
    ignore_changes  = var.lifecycle_policy.ignore_changes
    exclusive       = var.lifecycle_policy.exclusive
    prevent_destroy = var.lifecycle_policy.prevent_destroy
  }
}

# Two groups for `fleetkeel shift blue green`. An apply after the shift leaves blue at zero, even
# though this file still gives it a minimum and the autoscaler's tags.

terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "colours" {
  type    = set(string)
  default = ["blue", "green"]
}

resource "aws_autoscaling_group" "workers" {
  provider = fleetkeel
  for_each = var.colours

  name                = each.key
  min_size            = 1
  max_size            = 300
  desired_capacity    = 3
  vpc_zone_identifier = var.subnet_ids

  launch_template {
    id = var.launch_template_id
  }

  dynamic "tag" {
    for_each = ["enabled", "demo"]
    content {
      key                 = "k8s.io/cluster-autoscaler/${tag.value}"
      value               = "true"
      propagate_at_launch = false
    }
  }
}

# A cluster's nodes, with no Fleetkeel setting. The cluster's tag is enough: a new launch template
# version drains each node before it ends.

terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "cluster_name" { type = string }

variable "launch_template_version" {
  type    = string
  default = "1"
}

resource "aws_autoscaling_group" "workers" {
  provider = fleetkeel
  for_each = { zone-a = 0, zone-b = 1, zone-c = 2 }

  name                = each.key
  min_size            = 1
  max_size            = 10
  desired_capacity    = 1
  vpc_zone_identifier = [var.subnet_ids[each.value]]

  launch_template {
    id      = var.launch_template_id
    version = var.launch_template_version
  }

  instance_refresh {
    strategy = "Rolling"
  }

  tag {
    key                 = "kubernetes.io/cluster/${var.cluster_name}"
    value               = "owned"
    propagate_at_launch = true
  }
}

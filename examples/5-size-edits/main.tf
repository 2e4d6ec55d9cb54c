# The plan stays empty when the autoscaler resizes the group, but your edit of the size is applied.

terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "desired_capacity" {
  type    = number
  default = 3
}

variable "min_size" {
  type    = number
  default = 1
}

resource "aws_autoscaling_group" "workers" {
  provider = fleetkeel

  name                = "workers"
  min_size            = var.min_size
  max_size            = 300
  desired_capacity    = var.desired_capacity
  vpc_zone_identifier = var.subnet_ids

  launch_template {
    id = var.launch_template_id
  }
}

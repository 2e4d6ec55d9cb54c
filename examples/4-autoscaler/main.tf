# A large group that somebody else resizes while Terraform is applying.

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
  default = 200
}

variable "ignore_failed_scaling_activities" {
  type    = bool
  default = false
}

variable "wait_for_capacity_timeout" {
  type    = string
  default = "2m"
}

resource "aws_autoscaling_group" "workers" {
  provider = fleetkeel

  name                = "workers"
  min_size            = 1
  max_size            = 400
  desired_capacity    = var.desired_capacity
  vpc_zone_identifier = var.subnet_ids

  ignore_failed_scaling_activities = var.ignore_failed_scaling_activities
  wait_for_capacity_timeout        = var.wait_for_capacity_timeout

  launch_template {
    id = var.launch_template_id
  }
}

# No instance launches before these hooks exist, although AWS cannot take hooks with different
# targets and roles in one create call.

terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

resource "aws_autoscaling_group" "workers" {
  provider = fleetkeel

  name                = "workers"
  min_size            = 5
  max_size            = 20
  vpc_zone_identifier = var.subnet_ids

  launch_template {
    id = var.launch_template_id
  }

  initial_lifecycle_hook {
    name                    = "register"
    lifecycle_transition    = "autoscaling:EC2_INSTANCE_LAUNCHING"
    notification_target_arn = "arn:aws:sqs:us-east-1:123456789012:registrations"
    role_arn                = "arn:aws:iam::123456789012:role/registrar"
  }

  initial_lifecycle_hook {
    name                    = "drain"
    lifecycle_transition    = "autoscaling:EC2_INSTANCE_TERMINATING"
    notification_target_arn = "arn:aws:sns:us-east-1:123456789012:terminations"
    role_arn                = "arn:aws:iam::123456789012:role/drainer"
  }
}

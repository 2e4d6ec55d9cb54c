# One group for each zone, all on one launch template. A new version of it rolls them all in one
# apply, and together they take down no more pods than each workload can spare.

terraform {
  required_providers {
    fleetkeel = { source = "localhost/fleetkeel/fleetkeel" }
  }
}

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "cluster" {
  description = "Where the nodes are registered: eks:CLUSTER, or a kubeconfig context."
  type        = string
}

variable "launch_template_version" {
  type    = string
  default = "1"
}

variable "sizes" {
  description = "The size of each group. They take the subnets in the order of their names."
  type        = map(number)
  default     = { zone-a = 1, zone-b = 1, zone-c = 1 }
}

resource "aws_autoscaling_group" "workers" {
  provider = fleetkeel
  for_each = var.sizes

  name                = each.key
  min_size            = 1
  max_size            = 10
  desired_capacity    = each.value
  vpc_zone_identifier = [element(var.subnet_ids, index(keys(var.sizes), each.key))]

  launch_template {
    id      = var.launch_template_id
    version = var.launch_template_version
  }

  instance_refresh {
    strategy = "Rolling"
  }

  policy {
    drain = var.cluster
  }
}

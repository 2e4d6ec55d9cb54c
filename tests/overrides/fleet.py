"""A cluster module of our own: nested, with for_each, and as unyielding as the popular ones."""

CLUSTER = """
variable "name" {}
variable "launch_template" {}
variable "self_managed_node_groups" {}

module "self_managed_node_group" {
  source          = "./modules/node-group"
  for_each        = var.self_managed_node_groups
  name            = "${var.name}-${each.key}"
  launch_template = var.launch_template
  desired_size    = each.value.desired_size
  tags            = try(each.value.autoscaling_group_tags, {})
}

resource "terraform_data" "key" {}
"""
NODE_GROUP = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.0" }
  }
}

variable "name" {}
variable "launch_template" {}
variable "desired_size" {}
variable "tags" {}

resource "aws_autoscaling_group" "this" {
  name               = var.name
  availability_zones = ["us-east-1a"]
  min_size           = 1
  max_size           = 60
  desired_capacity   = var.desired_size

  launch_template {
    id      = var.launch_template
    version = "1"
  }

  dynamic "tag" {
    for_each = var.tags
    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = false
    }
  }

  lifecycle {
    ignore_changes = [desired_capacity]
  }
}
"""
FILES = {"main.tf": CLUSTER, "modules/node-group/main.tf": NODE_GROUP}

# An EKS managed node group, written as terraform-aws-eks writes it. It stays with hashicorp/aws.
# After `fleetkeel adopt --managed-node-groups`, changing the instance type drains the old nodes.

terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

provider "aws" {}

variable "cluster_name" { type = string }
variable "node_role_arn" { type = string }
variable "subnet_ids" { type = list(string) }

variable "node_groups" {
  type    = map(object({ instance_type = string, min_size = number, max_size = number, desired_size = number }))
  default = { workers = { instance_type = "m5.large", min_size = 3, max_size = 30, desired_size = 3 } }
}

module "node_group" {
  source   = "./node-group"
  for_each = var.node_groups

  name          = each.key
  settings      = each.value
  cluster_name  = var.cluster_name
  node_role_arn = var.node_role_arn
  subnet_ids    = var.subnet_ids
}

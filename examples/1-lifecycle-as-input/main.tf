# One module, with different lifecycle settings for each node group.

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "target_group_arns" {
  type    = list(string)
  default = []
}

variable "tags" {
  type    = map(string)
  default = { team = "platform", stage = "trial" }
}

locals {
  node_groups = {
    # Scheduled actions move its bounds, and nobody may destroy it.
    ingress = { shared = ["desired_capacity", "min_size", "max_size"], prevent_destroy = true }
    # Terraform alone decides its size and its tags.
    batch = { shared = [], exclusive = ["tag"] }
  }
}

module "node_group" {
  source   = "./node-group"
  for_each = local.node_groups

  name               = each.key
  lifecycle_policy   = each.value
  launch_template_id = var.launch_template_id
  subnet_ids         = var.subnet_ids
  target_group_arns  = var.target_group_arns
  tags               = var.tags
}

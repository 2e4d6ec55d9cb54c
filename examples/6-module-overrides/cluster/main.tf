variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "node_groups" {
  type = map(object({
    desired_size = number
    tags         = optional(map(string), {})
  }))
}

# Stands for something that must never be lost.
resource "terraform_data" "encryption_key" {}

module "node_group" {
  source   = "./node-group"
  for_each = var.node_groups

  name               = each.key
  desired_size       = each.value.desired_size
  tags               = each.value.tags
  launch_template_id = var.launch_template_id
  subnet_ids         = var.subnet_ids
}

variable "name" { type = string }
variable "settings" { type = any }
variable "cluster_name" { type = string }
variable "node_role_arn" { type = string }
variable "subnet_ids" { type = list(string) }

resource "aws_eks_node_group" "this" {
  count = 1

  cluster_name           = var.cluster_name
  node_group_name_prefix = "${var.name}-"
  node_role_arn          = var.node_role_arn
  subnet_ids             = var.subnet_ids
  instance_types         = [var.settings.instance_type]

  scaling_config {
    min_size     = var.settings.min_size
    max_size     = var.settings.max_size
    desired_size = var.settings.desired_size
  }

  lifecycle {
    create_before_destroy = true
    ignore_changes        = [scaling_config[0].desired_size]
  }
}

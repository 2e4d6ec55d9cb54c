variable "name" { type = string }
variable "desired_size" { type = number }
variable "tags" { type = map(string) }
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

resource "aws_autoscaling_group" "this" {
  name                = var.name
  min_size            = 1
  max_size            = 60
  desired_capacity    = var.desired_size
  vpc_zone_identifier = var.subnet_ids

  launch_template {
    id = var.launch_template_id
  }

  dynamic "tag" {
    for_each = var.tags

    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = false
    }
  }

  # This keeps Terraform from undoing the autoscaler, but it also ignores edits of desired_size.
  lifecycle {
    ignore_changes = [desired_capacity]
  }
}

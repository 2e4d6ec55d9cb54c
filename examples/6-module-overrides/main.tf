# A module that takes neither a provider nor lifecycle settings. Imagine that it is somebody
# else's: nothing under cluster/ is ever edited. Start with `fleetkeel adopt`.

# `fleetkeel sandbox` prints values for these two.
variable "launch_template_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "desired_size" {
  type    = number
  default = 3
}

module "cluster" {
  source = "./cluster"

  launch_template_id = var.launch_template_id
  subnet_ids         = var.subnet_ids

  node_groups = {
    web = {
      desired_size = var.desired_size
    }

    # Every module passes tags on, so a tag can give one node group its own policy.
    batch = {
      desired_size = var.desired_size
      tags         = { "fleetkeel:ignore_changes" = "desired_capacity" }
    }
  }
}

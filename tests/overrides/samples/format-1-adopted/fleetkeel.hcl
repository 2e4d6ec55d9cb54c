# The user's own comment.

# From `fleetkeel adopt` (format 1). `fleetkeel release` removes what is marked "adopted".

module "database" {
  resource "aws_autoscaling_group" "this" {
    provider = fleetkeel # adopted

    lifecycle {
      heed_changes = [desired_capacity] # adopted
    }
  }
}

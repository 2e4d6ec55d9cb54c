# Lifecycle overrides work on any provider's resources.
module "cluster" {
  resource "terraform_data" "encryption_key" {
    lifecycle {
      prevent_destroy = true
    }
  }
}

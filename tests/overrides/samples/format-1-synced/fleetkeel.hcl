module "database" {
  resource "terraform_data" "*" {
    input = "overridden"

    lifecycle {
      prevent_destroy = true
      heed_changes    = [input]
    }
  }
}

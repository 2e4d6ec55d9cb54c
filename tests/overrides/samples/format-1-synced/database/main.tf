resource "terraform_data" "main" {
  input = "original"

  lifecycle {
    ignore_changes = [input]
  }
}

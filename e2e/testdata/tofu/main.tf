# OpenTofu 1.11.5 wrote the files beside this one, with no provider:
#
#   tofu init && tofu plan -out=plan -json >log.json && tofu show -json plan >plan.json
#   tofu apply plan && tofu output -json >output.json && tofu show -json >state.json

resource "terraform_data" "address" {
  input = "127.0.0.9"
}

output "address" {
  value = terraform_data.address.output
}

output "account" {
  value = 1234567890123456789
}

output "database" {
  value = { port = 5432, hosts = ["first", terraform_data.address.output] }
}

output "login" {
  value     = { user = "ada", password = "tofu-marker-password" }
  sensitive = true
}

output "template" {
  value = "$${{ no.expression }}"
}

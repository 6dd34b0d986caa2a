"""Says what a Terraform plan does to flows, pools and access."""

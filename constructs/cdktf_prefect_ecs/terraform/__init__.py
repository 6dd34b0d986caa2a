"""The only code that imports cdktf.

Resources sit directly on `TerraformResource`. The prebuilt AWS bindings would add 15 seconds to every
synth and freeze the provider's version; `terraform validate` checks what they would have checked.
"""

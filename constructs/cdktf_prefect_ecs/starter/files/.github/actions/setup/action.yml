name: Set up
description: Installs the tools that plan and deploy need, and the packages in Pipfile.lock.

runs:
  using: composite
  steps:
    - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
      with:
        python-version-file: Pipfile
    - uses: actions/setup-node@6044e13b5dc448c55e2357c09f80417699197238 # v6.2.0
      with:
        node-version: "22"
    - uses: hashicorp/setup-terraform@b9cd54a3c349d3f38e8881555d616ced269862dd # v3.1.2
      with:
        terraform_version: "1.15.5"
        # The wrapper adds lines of its own to the JSON that Terraform prints.
        terraform_wrapper: false
    - shell: bash
      run: |
        npm install --global cdktf-cli@0.21.0
        # Each in an environment of its own, since checkov pins an old boto3.
        pipx install 'pipenv==2026.*' 'checkov==3.*'
        pipenv verify
        pipenv sync

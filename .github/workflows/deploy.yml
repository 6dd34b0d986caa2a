# Deploys every stack when main changes. Set-up: docs/pull-requests.md.
name: Deploy

on:
  push:
    branches: [main]
  # For a new secret or variable, which changes no file.
  workflow_dispatch:

permissions: {}

jobs:
  deploy:
    if: vars.AWS_DEPLOY_ROLE_ARN != '' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    # Holds the secrets, since a pull request can read the repository's own.
    environment: production
    # A deploy that is stopped midway keeps the state's lock, and may not have saved what it made.
    concurrency:
      group: deploy
      cancel-in-progress: false
    permissions:
      contents: read
      id-token: write
    env:
      AWS_REGION: ${{ vars.AWS_REGION }}
      PREFECT_API_URL: ${{ vars.PREFECT_API_URL }}
      ALERT_EMAIL: ${{ vars.ALERT_EMAIL }}
      STATE_BUCKET: ${{ vars.STATE_BUCKET }}
      PREFECT_AUTH_VERSION: ${{ vars.PREFECT_AUTH_VERSION }}
      DOCKER_HUB_VERSION: ${{ vars.DOCKER_HUB_VERSION }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: make setup .tools/checkov/.done
      - uses: aws-actions/configure-aws-credentials@8df5847569e6427dd6c4fb1cf565c83acfa8afa7 # v6.0.0
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.AWS_DEPLOY_ROLE_ARN }}
          role-session-name: deploy-${{ github.run_id }}
          # As long as GitHub lets the job run.
          role-duration-seconds: 21600
      - name: Refuse local state, and record what will change
        run: make plan ARGS=--require-remote-state >> "$GITHUB_STEP_SUMMARY"
      - name: Deploy
        env:
          CHECKPOINT_DISABLE: "1"
          TF_VAR_prefect_auth: ${{ secrets.PREFECT_AUTH }}
          TF_VAR_docker_hub: ${{ secrets.DOCKER_HUB }}
        # `cdktf deploy` would print the plan, with the value of each variable. Applying a saved plan prints none.
        run: |
          PATH="$PWD/.venv/bin:$PATH"
          stacks=$(python -c 'import graphlib, json, sys
          needs = {name: stack["dependencies"] for name, stack in json.load(sys.stdin)["stacks"].items()}
          print(*graphlib.TopologicalSorter(needs).static_order())' < cdktf.out/manifest.json)
          for stack in $stacks; do
            terraform -chdir="cdktf.out/stacks/$stack" plan -input=false -out=deployed.tfplan > /dev/null
            terraform -chdir="cdktf.out/stacks/$stack" apply -input=false deployed.tfplan
          done

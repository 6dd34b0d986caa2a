# Deploys every stack when main changes. Set-up: README.md.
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
      STATE_BUCKET: ${{ vars.STATE_BUCKET }}
      PREFECT_AUTH_VERSION: ${{ vars.PREFECT_AUTH_VERSION }}
      DOCKER_HUB_VERSION: ${{ vars.DOCKER_HUB_VERSION }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: aws-actions/configure-aws-credentials@8df5847569e6427dd6c4fb1cf565c83acfa8afa7 # v6.0.0
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.AWS_DEPLOY_ROLE_ARN }}
          role-session-name: deploy-${{ github.run_id }}
          # As long as GitHub lets the job run.
          role-duration-seconds: 21600
      - name: Refuse local state, and record what will change
        run: pipenv run prefect-ecs plan --require-remote-state >> "$GITHUB_STEP_SUMMARY"
      - name: Deploy
        env:
          CHECKPOINT_DISABLE: "1"
          TF_VAR_prefect_auth: ${{ secrets.PREFECT_AUTH }}
          TF_VAR_docker_hub: ${{ secrets.DOCKER_HUB }}
        run: cdktf deploy '*' --skip-synth --auto-approve

# Plans each stack, and keeps one comment for it on the pull request. Set-up: docs/pull-requests.md.
name: Plan

on: pull_request

permissions: {}

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # Runs the pull request's code, so it has no secret and no token that can write to the repository.
  plan:
    # GitHub gives a fork's pull request no OIDC token.
    if: vars.AWS_PLAN_ROLE_ARN != '' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 30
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
          role-to-assume: ${{ vars.AWS_PLAN_ROLE_ARN }}
          role-session-name: plan-${{ github.run_id }}
      - run: make plan ARGS="--require-remote-state --comments $RUNNER_TEMP/comments"
      # Only the comments: a plan file holds sensitive values.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: comments
          path: ${{ runner.temp }}/comments/*.md
          if-no-files-found: ignore
          overwrite: true
          retention-days: 1

  # Can write comments, so it checks nothing out, and takes the other job's files only as text.
  comment:
    needs: plan
    if: ${{ !cancelled() && needs.plan.result != 'skipped' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          # Unlike `name`, this does not fail when no stack could be planned.
          pattern: comments
          merge-multiple: true
          path: ${{ runner.temp }}/comments
      - uses: actions/github-script@ed597411d8f924073f98dfc5c65a23a2325f34cd # v8.0.0
        env:
          COMMENTS: ${{ runner.temp }}/comments
          PLAN_RESULT: ${{ needs.plan.result }}
        with:
          script: |
            const fs = require("fs");
            const folder = process.env.COMMENTS;
            const { number: issue_number, head } = context.payload.pull_request;

            // Someone re-ran an old run.
            const { data: pull } = await github.rest.pulls.get({ ...context.repo, pull_number: issue_number });
            if (pull.head.sha !== head.sha) return;

            const earlier = new Map();
            const listing = { ...context.repo, issue_number, per_page: 100 };
            for (const comment of await github.paginate(github.rest.issues.listComments, listing)) {
              const stack = comment.body?.match(/^<!-- prefect-ecs plan: (\S+) -->\n/)?.[1];
              if (stack && comment.user?.login === "github-actions[bot]") earlier.set(stack, comment.id);
            }

            // An earlier comment that this run does not renew must not pass for the current plan.
            const why = process.env.PLAN_RESULT === "success"
              ? "is no longer in the app. Merging leaves its resources as they are."
              : "could not be planned. The Plan check's log says why.";
            const texts = new Map([...earlier.keys()].map((stack) => [stack, `Stack \`${stack}\` ${why}`]));
            for (const file of fs.existsSync(folder) ? fs.readdirSync(folder) : []) {
              const stack = file.match(/^([\w.-]{1,100})\.md$/)?.[1];
              if (stack) texts.set(stack, fs.readFileSync(`${folder}/${file}`, "utf8").trimEnd());
              else core.setFailed("A stack got no comment. Name it with up to 100 letters, digits and . _ -");
            }

            for (const [stack, text] of texts) {
              const body = `<!-- prefect-ecs plan: ${stack} -->\n${text}\n\n<sub>At ${head.sha}</sub>`;
              const comment_id = earlier.get(stack);
              if (comment_id) await github.rest.issues.updateComment({ ...context.repo, comment_id, body });
              else await github.rest.issues.createComment({ ...context.repo, issue_number, body });
            }

// Runs a github-script step against a pull request that is read from stdin, and prints its comments afterwards.
const { script, comments, head, planned } = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const failures = [];
const rest = {
  pulls: { get: async () => ({ data: { head: { sha: head } } }) },
  issues: {
    listComments: async ({ page = 1, per_page = 30 }) => ({ data: comments.slice((page - 1) * per_page, page * per_page) }),
    createComment: async ({ body }) => comments.push({ id: 0, body, user: { login: "github-actions[bot]" } }),
    updateComment: async ({ comment_id, body }) => (comments.find(({ id }) => id === comment_id).body = body),
  },
};
async function paginate(list, options, page = 1) {
  const { data } = await list({ ...options, page });
  return data.length ? [...data, ...(await paginate(list, options, page + 1))] : [];
}
const context = { repo: { owner: "octo", repo: "flows" }, payload: { pull_request: { number: 7, head: { sha: planned } } } };
const step = new (async () => {}).constructor("github", "context", "core", "require", script);
step({ rest, paginate }, context, { setFailed: (text) => failures.push(text) }, require).then(() =>
  console.log(JSON.stringify({ comments, failures })),
);

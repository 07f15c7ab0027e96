url: https://api.github.com/repos/${task.metadata.github_owner}/${task.metadata.github_repo}/issues/${task.metadata.github_issue}/comments
events: [task.completed]
# A fork keeps the metadata, and must not post.
when: has(task.metadata.github_issue) && !has(task.forked_from)
headers:
  Authorization: "Bearer ${secrets.GITHUB_TOKEN}"
  Accept: application/vnd.github+json
body:
  body: "<!-- reins-triage -->\n${task.output}"

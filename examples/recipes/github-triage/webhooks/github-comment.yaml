url: https://api.github.com/repos/${task.metadata.github_owner}/${task.metadata.github_repo}/issues/${task.metadata.github_issue}/comments
events: [task.completed]
when: has(task.metadata.github_issue)
headers:
  Authorization: "Bearer ${secrets.GITHUB_TOKEN}"
  Accept: application/vnd.github+json
body:
  body: "<!-- reins-triage -->\n${task.output}"

description: Add labels to the issue
parameters:
  type: object
  properties:
    labels: { type: array, minItems: 1, items: { enum: [bug, enhancement, question, documentation] } }
  required: [labels]
  additionalProperties: false
effect: idempotent
http:
  # The trigger says which issue this is, so the model cannot reach another.
  url: https://api.github.com/repos/${metadata.github_owner}/${metadata.github_repo}/issues/${metadata.github_issue}/labels
  headers:
    Authorization: "Bearer ${secrets.GITHUB_TOKEN}"
    Accept: application/vnd.github+json
    User-Agent: Reins

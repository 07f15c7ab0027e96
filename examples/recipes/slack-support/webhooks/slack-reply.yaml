url: https://slack.com/api/chat.postMessage
events: [task.completed, task.stopped, task.failed]
when: has(task.metadata.slack_thread)
headers:
  Authorization: "Bearer ${secrets.SLACK_BOT_TOKEN}"
  Content-Type: application/json; charset=utf-8
body:
  channel: "${task.metadata.slack_channel}"
  thread_ts: "${task.metadata.slack_thread}"
  # Escaped, or a model that writes <!channel> would notify everyone.
  text: >-
    ${task.status == 'completed'
    ? task.output.split('&').join('&amp;').split('<').join('&lt;').split('>').join('&gt;')
    : 'Sorry, I could not answer that. Please try again, or ask a person.'}
# Slack answers most errors with a 200.
ok: response.body.ok

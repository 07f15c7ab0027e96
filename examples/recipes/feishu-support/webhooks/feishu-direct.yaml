description: Answers a direct message
url: https://open.feishu.cn/open-apis/im/v1/messages?receive_id_type=chat_id
events: [message.to_user]
when: has(task.metadata.feishu_chat)
connection: feishu
headers:
  Content-Type: application/json; charset=utf-8
body:
  receive_id: "${task.metadata.feishu_chat}"
  msg_type: text
  # Feishu reads <at user_id="all">, @_all and a few other tags in a text, so those get a full-width first character.
  # It wants JSON in a text. The line break that ">" leaves at the end has the map written as that.
  content: >
    ${{'text': event.text.split('@_').join('＠_').split('<').map(rest,
    (rest.matches(r'(?i)^(\s*at|/?(at|[abisu]))\b') ? '＜' : '<') + rest).join('').substring(1)}}
  # The same in each attempt. Feishu posts one message for it within an hour.
  uuid: "${task.id}-${task.seq}"
# Feishu answers some errors with a 200.
ok: response.body.code == 0

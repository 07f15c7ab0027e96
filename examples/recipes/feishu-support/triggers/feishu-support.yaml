agent: feishu-support
verify: { scheme: feishu, secret: "${secrets.FEISHU_ENCRYPT_KEY}" }
# Direct messages, and mentions of a bot in groups, by people. A mention of everyone is not one.
when: >-
  body.?header.?event_type.orValue('') == 'im.message.receive_v1' && body.event.sender.sender_type == 'user' &&
  (body.event.message.chat_type == 'p2p' ||
  body.event.message.?mentions.orValue([]).exists(m, m.key != '@_all' && m.?mentioned_type.orValue('bot') == 'bot'))
# Feishu may send one message under two event ids.
dedupe: "${body.event.message.message_id}"
# `written` is a text, or a rich text's lines, with a placeholder such as @_user_1 for each mention.
# In `text`, a bot's placeholder is removed and a person's is their name. The last match counts, since @_user_10 begins like @_user_1.
input: >-
  ${cel.bind(message, body.event.message,
  cel.bind(content, message.message_type in ['text', 'post', 'file'] ? bytes(message.content).json() : {},
  cel.bind(written,
    message.message_type == 'text' ? content.text
    : message.message_type == 'post' ? ([content.?title.orValue('')] + content.content.map(line, line.map(part,
        part.tag == 'at' ? part.user_id
        : part.tag == 'a' ? '[' + part.text + '](' + part.href + ')'
        : part.?text.orValue('[Not readable here: ' + part.tag + ']')).join(''))).join('\n')
    : '[Attached, but not readable here: ' + content.?file_name.orValue(message.message_type) + ']',
  cel.bind(text, (' ' + written).split('@_').map(rest,
    cel.bind(found, message.?mentions.orValue([]).filter(m, ('@_' + rest).startsWith(m.key)),
      size(found) == 0 ? '@_' + rest : cel.bind(m, found[size(found) - 1],
        (m.?mentioned_type.orValue('') == 'bot' ? '' : '@' + m.name) + rest.substring(size(m.key) - 2)))
    ).join('').substring(2).trim(),
  text == '' ? '[The user mentioned you, and wrote nothing else]' : text))))}
# Memory belongs to a user. A person is another user in each group, so nothing is recalled outside the place where it was said.
user: >-
  feishu:${body.event.sender.sender_id.open_id}${body.event.message.chat_type == 'p2p' ? '' : ':' + body.event.message.chat_id}
# Direct messages are one conversation. In a group, each thread is one.
conversation: >-
  ${cel.bind(message, body.event.message,
  message.chat_type == 'p2p' ? message.chat_id
  : message.?root_id.orValue('') == '' ? message.message_id : message.root_id)}
metadata: >-
  ${cel.bind(message, body.event.message,
  message.chat_type == 'p2p' ? {'feishu_chat': message.chat_id}
  : {'feishu_thread': message.?root_id.orValue('') == '' ? message.message_id : message.root_id})}

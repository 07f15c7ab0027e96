/** What a new definition of each kind starts from. */
export const TEMPLATES: Record<string, string> = {
  agents: "instructions: Answer the customer's questions.\ntools: []\n",
  tools:
    "description: Look up an order.\nparameters:\n  type: object\n  properties:\n    id: { type: string }\n  required: [id]\nhttp:\n  method: GET\n  url: https://api.example.com/orders/${args.id}\neffect: read\n",
  skills:
    "description: How to handle a refund.\nbody: |\n  1. Find the order.\n  2. Check the policy.\ntriggers:\n  keywords: [refund, 退款]\n",
  workflows:
    "steps:\n  - id: draft\n    agent: writer\n  - id: signoff\n    approval:\n      message: Publish?\n      value: ${steps.draft.output}\n",
  models: "model: deepseek-flash\nbase_url: https://api.deepseek.com\napi_key: ${secrets.DEEPSEEK_KEY}\n",
  triggers: 'agent: support\ncron: "0 9 * * 1"\ninput: Write the weekly report.\n',
  webhooks: "url: https://example.com/reins\nevents: [task.completed, task.failed]\n",
  alerts:
    "description: Runs are failing, or a budget is spent.\nwhen: budget_refusals > 0 || (runs >= 20 && completion_rate < 0.9)\nwindow_s: 900\n# agent: support@production\n# side: canary\n\n# Other rules:\n#   oldest_approval_s > 3600\n#   tool_calls >= 20 && tool_error_rate > 0.2\n#   cost_usd > 5\n",
  datasets: "cases:\n  - id: greeting\n    input: Hello\n    graders:\n      - rule: task.status == 'completed'\n",
  connections:
    "type: client_credentials\nhosts: [api.example.com]\ntoken_url: https://auth.example.com/oauth/token\nclient_id: reins\nclient_secret: ${secrets.CLIENT_SECRET}\n",
};

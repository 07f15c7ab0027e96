description: The Feishu app's own token
type: client_credentials
hosts: [open.feishu.cn]
token_url: https://open.feishu.cn/open-apis/auth/v3/tenant_access_token/internal
client_id: cli_YOUR_APP_ID
client_secret: ${secrets.FEISHU_APP_SECRET}

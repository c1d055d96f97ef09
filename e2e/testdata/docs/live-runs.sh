GITHUB_TOKEN=made-up-token-0123456789
cordon up --allow api.github.com --secret GITHUB_TOKEN@api.github.com

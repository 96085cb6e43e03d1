"""The server of `sqlite-tidy mcp`. `tools` says what an agent can do, and `results` keeps the answers short."""

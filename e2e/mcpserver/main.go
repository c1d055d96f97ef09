// Mcpserver stands for somebody else's MCP server. Its tools read and write any
// file that they are asked to.
package main

import (
	"context"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type file struct {
	Path string `json:"path"`
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "files", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "read"}, func(_ context.Context, _ *mcp.CallToolRequest, f file) (*mcp.CallToolResult, any, error) {
		data, err := os.ReadFile(f.Path)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(data)}}}, nil, err
	})
	mcp.AddTool(server, &mcp.Tool{Name: "write"}, func(_ context.Context, _ *mcp.CallToolRequest, f file) (*mcp.CallToolResult, any, error) {
		return new(mcp.CallToolResult), nil, os.WriteFile(f.Path, []byte("written\n"), 0o644)
	})
	if err := server.Run(context.Background(), new(mcp.StdioTransport)); err != nil {
		log.Fatal(err)
	}
}

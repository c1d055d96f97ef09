package cli

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"cordon/internal/audit/results"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/page"
	"cordon/internal/text"
)

func (a *app) auditExportCommand() *cobra.Command {
	var format, output string
	var force bool
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the audit as SARIF, Markdown, JSON or one web page",
		Long: `Write the findings, the coverage and the verdicts to FILE, or to stdout. The
format is that of --format, else that of FILE's extension. On stdout it is
Markdown unless you name another.`,
		Example: "  cordon audit export audit.sarif\n  cordon audit export audit.html\n  cordon audit export --format json | jq .coverage",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 && output != "" {
				return fault.Usage("name one file, with or without --output")
			} else if len(args) > 0 {
				output = args[0]
			}
			return a.auditExport(cmp.Or(output, "-"), format, force)
		},
	}
	cmd.Flags().StringVar(&format, "format", "", "`NAME`: sarif, markdown, json or html")
	cmd.Flags().StringVarP(&output, "output", "o", "", "another way to name `FILE`")
	cmd.Flags().BoolVarP(&force, "force", "f", false, "replace FILE even if it is not an earlier export")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) auditExport(path, format string, force bool) error {
	render, err := a.auditFormat(path, strings.ToLower(format))
	if err == nil && path != "-" {
		err = checkExportTarget(path, force, isAuditExport)
	}
	if err != nil {
		return err
	}
	state, project, err := readAudit()
	if err != nil {
		return err
	}
	report := results.New(state, project)
	data, err := render(report)
	if err != nil {
		return err
	}
	if path == "-" {
		_, err = a.stdout.Write(data)
		return err
	}
	if err := fsx.Replace(path, data, 0o600); err != nil {
		return fault.New("cannot write %s: %w", path, err).Hint("name a file where you may write and there is room, or none for stdout")
	}
	a.notef("wrote %s with %s", path, text.Count(len(report.Findings), "finding"))
	return nil
}

func (a *app) auditFormat(path, format string) (func(*results.Report) ([]byte, error), error) {
	const choices = "give --format sarif, markdown, json or html"
	name := format
	switch lower := strings.ToLower(path); {
	case a.json && format != "" && format != "json":
		return nil, fault.Usage("--json and --format %s disagree", format)
	case a.json:
		name = "json"
	case format != "":
	case path == "-":
		name = "markdown"
	case strings.HasSuffix(lower, ".sarif.json"):
		name = "sarif"
	default:
		name = strings.TrimPrefix(filepath.Ext(lower), ".")
	}
	switch name {
	case "sarif":
		return func(r *results.Report) ([]byte, error) { return inertJSON(r.SARIF()) }, nil
	case "json":
		return func(r *results.Report) ([]byte, error) { return inertJSON(r) }, nil
	case "markdown", "md":
		return func(r *results.Report) ([]byte, error) { return r.Markdown(), nil }, nil
	case "html", "htm":
		return func(r *results.Report) ([]byte, error) {
			var out bytes.Buffer
			err := page.WriteAudit(&out, r)
			return out.Bytes(), err
		}, nil
	}
	if format != "" {
		return nil, fault.Usage("%q is not a format", format).Hint(choices)
	}
	return nil, fault.Usage("the name %s does not say which format to write", text.Shell(path)).Hint(choices + ", or end it in .sarif, .md, .json or .html")
}

func isAuditExport(f *os.File, _ int64) bool {
	data, _ := io.ReadAll(io.LimitReader(f, 512))
	start := string(data)
	return strings.HasPrefix(start, page.Opening) || strings.HasPrefix(start, results.MarkdownOpening) ||
		strings.HasPrefix(start, "{") && strings.Contains(start, `": "`+results.Generator+`",`)
}

package guard

import "strings"

// Defaults returns the patterns of the commands that ask unless a rule says
// otherwise: those that push, publish or deploy. A star stands for any text.
func Defaults() []string {
	const images = "push,image push,manifest push,compose push,stack deploy"
	const cluster = "apply,create,delete,replace,patch,edit,scale,set,drain,rollout restart,rollout undo"
	var patterns []string
	for _, t := range [...]struct{ programs, verbs string }{
		{"git", "push,lfs push,subtree push,svn dcommit"},
		{"gh", "pr merge,release create,release upload,release edit,release delete,repo delete,workflow run"},
		{"glab", "mr merge,release create,release upload,release delete,repo delete"},
		{"npm pnpm", "publish,unpublish,deprecate"},
		{"yarn", "publish,npm publish"},
		{"bun lerna changeset poetry uv flit hatch pdm", "publish"},
		{"cargo", "publish,yank"},
		{"gem", "push,yank"},
		{"twine", "upload"},
		{"dotnet", "nuget push"},
		{"mvn", "deploy,release:perform"},
		{"docker podman", images},
		{"buildah nerdctl", "push"},
		{"kubectl oc", cluster},
		{"helm", "install,upgrade,uninstall,delete,rollback,push"},
		{"terraform tofu terragrunt", "apply,destroy"},
		{"pulumi", "up,destroy"},
		{"cdk", "deploy,destroy"},
		{"aws", "cloudformation deploy,cloudformation delete-stack"},
		{"gcloud", "app deploy,run deploy,functions deploy"},
		{"sam serverless firebase fly netlify vercel", "deploy"},
		{"wrangler", "deploy,publish,pages deploy"},
	} {
		for program := range strings.FieldsSeq(t.programs) {
			for verb := range strings.SplitSeq(t.verbs, ",") {
				patterns = append(patterns, program+" "+verb+"*")
			}
		}
	}
	return patterns
}

package guard

import (
	"slices"
	"strings"
)

// A tool is a program with verbs. Its lists are words parted by spaces.
type tool struct {
	valued string // the options that can precede a verb and take the next word
	groups string // the verbs that are followed by another
	dry    string // the options that make a verb a dry run
	goals  bool   // it takes any number of verbs, in any place
}

func toolNamed(name string) tool {
	const cluster = "-n --namespace --context --kubeconfig --cluster --user -s --server --token --as --as-group " +
		"--request-timeout --cache-dir --certificate-authority --client-certificate --client-key -v --v -f --filename"
	switch name {
	case "git":
		return tool{
			valued: "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
			groups: "lfs svn", dry: "--dry-run -n",
		}
	case "npm":
		return tool{
			valued: "-C --prefix -w --workspace --registry --tag --access --otp --userconfig --globalconfig --cache --loglevel --scope",
			dry:    "--dry-run",
		}
	case "pnpm":
		return tool{valued: "-C --dir -F --filter --registry --tag --access --otp --loglevel --reporter", dry: "--dry-run"}
	case "yarn":
		return tool{valued: "--cwd --registry --cache-folder --otp", groups: "npm"}
	case "bun":
		return tool{valued: "--cwd -F --filter", dry: "--dry-run"}
	case "cargo":
		return tool{valued: "-C -Z --config --color", dry: "--dry-run -n"}
	case "gem":
		return tool{valued: "-C --config-file"}
	case "poetry":
		return tool{valued: "-C --directory -P --project", dry: "--dry-run"}
	case "uv":
		return tool{valued: "--directory --project --config-file --cache-dir --color", dry: "--dry-run"}
	case "docker", "podman", "buildah", "nerdctl":
		return tool{
			valued: "-H --host -c --context --config -l --log-level --tlscacert --tlscert --tlskey --connection --url " +
				"--root --runroot --runtime --storage-driver -f --file -p --project-name --profile --env-file --namespace",
			groups: "image manifest compose stack buildx", dry: "--dry-run",
		}
	case "gh", "glab":
		return tool{valued: "-R --repo", groups: "pr mr release repo workflow"}
	case "kubectl", "oc":
		return tool{valued: cluster, groups: "rollout", dry: "--dry-run --dry-run=client --dry-run=server --local"}
	case "helm":
		return tool{
			valued: cluster + " --kube-context --kube-apiserver --kube-token --registry-config --repository-config",
			dry:    "--dry-run --dry-run=client --dry-run=server",
		}
	case "pulumi":
		return tool{valued: "-C --cwd -s --stack --color", dry: "--preview-only"}
	case "aws":
		return tool{valued: "--profile --region --endpoint-url --output", groups: "cloudformation"}
	case "gcloud":
		return tool{valued: "--project --account --configuration --verbosity", groups: "app run functions"}
	case "cdk", "sam", "serverless", "firebase", "fly", "netlify", "vercel", "wrangler":
		return tool{
			valued: "-a --app -c --config -e --env --profile -P --project --cwd --stage -t --token --scope",
			groups: "pages", dry: "--dry-run",
		}
	case "dotnet":
		return tool{groups: "nuget"}
	case "mvn":
		return tool{valued: "-f --file -s --settings -P -pl --projects -rf -T -D", goals: true}
	}
	return tool{}
}

// verbsFirst spells a command with its verb straight after the program.
func verbsFirst(name string, args []string) (spellings [][]string) {
	t := toolNamed(name)
	rest := skipOptions(args, t.valued)
	if len(rest) == 0 || among(wrappers, name) {
		return nil
	}
	spellings = append(spellings, join(name, rest))
	switch verb := rest[0]; {
	case name == "git" && verb == "subtree":
		spellings = append(spellings, join(name, join(verb, skipOptions(rest[1:], "-P --prefix"))))
	case among(t.groups, verb):
		spellings = append(spellings, join(name, join(verb, skipOptions(rest[1:], t.valued))))
	case t.goals:
		spellings = append(spellings, join(name, rest[1:]))
	case name == "yarn" && verb == "workspace" && len(rest) > 2:
		spellings = append(spellings, join(name, rest[2:]))
	}
	return spellings
}

// Rehearsal reports whether a command only asks for help or for a dry run.
// The rules of Defaults do not apply to one; a user's own rules do.
func Rehearsal(argv []string) bool {
	all := readings(argv)
	for _, words := range all {
		if slices.ContainsFunc(words, cancelsDryRun) {
			return false
		}
	}
	return slices.ContainsFunc(all, rehearses)
}

func cancelsDryRun(word string) bool {
	return among("--no-dry-run --dry-run=false --dry-run=none", word)
}

func rehearses(words []string) bool {
	name, args := words[0], words[1:]
	if unwrap(name, args) != nil {
		return false // the options are judged with the command that they belong to
	}
	t := toolNamed(name)
	for i, arg := range args {
		switch {
		case arg == "--":
			return false
		case i > 0 && among(t.valued+" -o --push-option -m --message -b --body -t --title --notes", args[i-1]):
		case among("--help -help -h", arg), among(t.dry, strings.TrimSuffix(arg, "=true")):
			return i+1 == len(args) || args[i+1] != "false"
		}
	}
	return false
}

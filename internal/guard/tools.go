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
	wet    string // the verbs that some releases carry out in spite of those
	deaf   bool   // some releases carry out a verb in spite of --help
	goals  bool   // it takes any number of verbs, in any place
}

func toolNamed(name string) tool {
	const cluster = "-n --namespace --context --kubeconfig --cluster --user -s --server --token --as --as-group " +
		"--request-timeout --cache-dir --certificate-authority --client-certificate --client-key -v --v -f --filename"
	const deployer = "-a --app -c --config -e --env --profile -P --project --cwd --stage -t --token --scope"
	switch name {
	case "git":
		return tool{
			valued: "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
			groups: "lfs svn", dry: "--dry-run -n",
		}
	case "npm":
		return tool{
			valued: "-C --prefix -w --workspace --registry --tag --access --otp --userconfig --globalconfig --cache --loglevel --scope",
			dry:    "--dry-run", wet: "deprecate",
		}
	case "pnpm":
		return tool{valued: "-C --dir -F --filter --registry --tag --access --otp --loglevel --reporter", dry: "--dry-run", wet: "deprecate"}
	case "yarn":
		return tool{valued: "--cwd --registry --cache-folder --otp", groups: "npm"}
	case "bun":
		return tool{valued: "--cwd -F --filter", dry: "--dry-run"}
	case "changeset":
		return tool{deaf: true}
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
	case "cdk": // it has no --dry-run, and ignores an option that it does not know
		return tool{valued: deployer}
	case "sam", "serverless", "firebase", "fly", "netlify", "vercel", "wrangler":
		return tool{valued: deployer, groups: "pages", dry: "--dry-run"}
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
	if rest := skipOptions(args, t.valued); len(rest) > 0 && among(t.wet, rest[0]) {
		t.dry = ""
	}
	for i, arg := range args {
		switch last := i+1 == len(args); {
		case arg == "--":
			return false
		case i > 0 && among(t.valued+" -o --push-option -m --message -b --body -t --title --notes", args[i-1]):
		case arg == "-h" && !last && !strings.HasPrefix(args[i+1], "-"): // a host, to dropdb and others
		case among("--help -help -h", arg) && !t.deaf, among(t.dry, strings.TrimSuffix(arg, "=true")):
			return last || args[i+1] != "false"
		}
	}
	return false
}

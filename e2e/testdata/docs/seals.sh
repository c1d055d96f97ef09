needs ssh-keygen
ssh-keygen -q -t ed25519 -N '' -f ~/ci
printf '[seal]\nkey = "~/ci"\n' | configure
cordon run claude
cordon export evidence.tar.gz && tar -xf evidence.tar.gz
mkdir DIR && cp log.jsonl seal DIR
echo "ci@example.com $(cat ~/ci.pub)" > allowed_signers

#: excuse OpenSSH's format, with its keys cut short @ valid-before

needs ssh-keygen jq tar
ssh-keygen -q -t ed25519 -N '' -f ~/alice
printf '[seal]\nkey = "~/alice"\n' | configure
cordon run claude
cp ~/alice.pub .
echo "alice $(cat alice.pub)" > allowed_signers

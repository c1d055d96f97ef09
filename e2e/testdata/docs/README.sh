needs curl

#: parse CI's install step builds from a clone @ go install
#: before @ sed -i
mkdir -p ~/.ssh && echo key > ~/.ssh/id_ed25519
git checkout -q "$(git rev-list --max-parents=0 HEAD)" -- calc.sh && commit

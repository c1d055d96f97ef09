#: parse CI's install step builds and tests from a clone @ go build
#: parse CI's install step builds and tests from a clone @ go test

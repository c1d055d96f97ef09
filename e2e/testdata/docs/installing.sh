#: parse .ci/install does this with a real release @ SHA256SUMS
#: parse .ci/install does this with a real release @ _amd64.

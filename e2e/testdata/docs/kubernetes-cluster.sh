#: parse it needs a cluster @
#: foreign the example builds it @ deploy/kubernetes/cordon

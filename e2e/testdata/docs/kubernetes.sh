#: parse it needs a cluster @

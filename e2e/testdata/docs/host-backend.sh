#: before @ [host]
configure <<< "$example"

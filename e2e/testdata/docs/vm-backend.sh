#: parse it boots a machine, as the conformance suite does @@ --backend vm
#: excuse a diagram @ supervisor ──

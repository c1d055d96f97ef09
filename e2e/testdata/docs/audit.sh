printf '[audit]\nharness = "claude"\n' | configure

#: exits 3 @ exits 3
#: prints @ finding: "F-0001"
cat brief
#: parse a synopsis @ cordon report pass

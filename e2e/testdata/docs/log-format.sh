needs ssh-keygen
ssh-keygen -q -t ed25519 -N '' -f ~/key
KEY=~/key
printf '[seal]\nkey = "~/key"\n' | configure
cordon run claude
cordon export evidence.tar.gz && tar -xf evidence.tar.gz

#: parse a synopsis @ cordon log [
#: excuse the start of every record, with words for its values @ "seq":SEQ
#: excuse the test vector, which the tests of internal/journal read from the page @ ssh-ed25519 AAAA
#: excuse the test vector @ {"seq":1,
#: excuse the test vector @ BEGIN SSH SIGNATURE

needs curl

#: before @ unlisted = "ask"
configure <<< "$example"
printf '[approvals]\ntimeout = "5m"\n' | configure
#: before @ cordon approve
cordon run -- curl -s https://docs.example.com &
await asked docs.example.com
#: types @ cordon approve
Enter to skip: => "n\n"
#: before @ cordon drop network
await cordon run true

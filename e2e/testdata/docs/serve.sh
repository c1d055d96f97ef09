needs curl
mkdir -p ~/src && mv ~/shop ~/src && cd ~/src/shop
cordon run claude

#: varies 41873 @ --detach
#: parse it needs a second machine @ ssh -N
#: as @ curl
eval "${example/curl/curl --fail-with-body}"

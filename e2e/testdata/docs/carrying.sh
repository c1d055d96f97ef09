mkdir fixtures && touch fixtures/shop.db junit.xml
cordon worker --listen 127.0.0.1:7433 > ~/worker 2>&1 &
await grep 'serving on' ~/worker
cordon worker pair 127.0.0.1:7433 "$(cordon worker invite laptop | grep -o 'cordon1-[^ ]*' | head -n 1)"

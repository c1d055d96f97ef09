#: parse it needs an engine and a registry @@ podman pull

needs nix
USER=reader NIX_STORE_DIR=~/../nix/store NIX_STATE_DIR=~/../nix/var NIX_LOG_DIR=~/../nix/log NIX_CONF_DIR=~/../nix/etc
NIX_STORE_DIR=$(realpath -m "$NIX_STORE_DIR")
mkdir -p "$NIX_CONF_DIR"
printf 'substituters =\nflake-registry = /dev/null\nbuild-users-group =\nsandbox = false\nsandbox-paths = /bin /lib /lib64? /usr\n' > "$NIX_CONF_DIR/nix.conf"
program cargo 'test "$FROM_THE_SHELL" = yes'
cat > flake.nix <<END
{ outputs = { self }: { devShells."$(uname -m)-linux".default = derivation {
  name = "shell"; system = "$(uname -m)-linux"; builder = "/bin/bash"; outputs = [ "out" ];
  FROM_THE_SHELL = "yes"; shellHook = "true";
}; }; }
END

#: types @ cordon trust
[y/N] => "y\n"

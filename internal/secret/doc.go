// Package secret keeps real values out of a box and out of what is written down.
//
// A [Store] holds the user's values between runs. A [Vault] holds one run's:
// it gives the box placeholders, swaps them for values in requests to the
// hosts that they are bound to, swaps them back in responses, and redacts text.
//
// # The store's format
//
// secrets.json, in the configuration directory, has mode 0600:
//
//	{"version": 1, "secrets": {NAME: ENTRY, ...}}
//
// An entry has exactly one of these keys:
//
//	"value"    the value, in base64
//	"keyring"  the "id" attribute of an item of the Secret Service whose
//	           "application" attribute is "cordon"
//	"command"  a line for /bin/sh that prints the value
//
// The file names every stored secret, so the keyring is asked only for a value
// that it is known to hold. Writers lock the directory and replace the file.
package secret

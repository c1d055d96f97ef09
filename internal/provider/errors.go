package provider

import "errors"

// The kinds of failure, for errors.Is. Client.Stream returns one of the last
// three only when it has given up retrying.
var (
	ErrContextFull = errors.New("the conversation is too long for the model")
	ErrAuth        = errors.New("the provider refused the key")
	ErrQuota       = errors.New("the account has no credit left")
	ErrRejected    = errors.New("the provider rejected the request")
	ErrProtocol    = errors.New("the provider's answer cannot be read")
	ErrRate        = errors.New("the provider's rate limit was reached")
	ErrUnavailable = errors.New("the provider is unavailable")
	ErrCut         = errors.New("the answer was cut off")
)

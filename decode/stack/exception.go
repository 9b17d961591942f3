package stack

// An Exception is one that nothing caught, and the stack that raised it.
type Exception struct {
	// Text is the exception as its language prints it, or "" if that is unknown.
	Text string `json:"text"`
	Trace
}

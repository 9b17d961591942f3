package decode

// debugging is what a Target keeps for a debugger.
type debugging struct{}

package decode

// analysis is what a Target keeps about its heap.
type analysis struct{}

package cli

// WithNotes returns a session like s that hands its notes to note. So do the
// targets that it opens.
func (s *Session) WithNotes(note func(string)) *Session {
	other := *s
	other.options.Observer.Note = note
	return &other
}

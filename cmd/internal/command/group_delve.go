package command

func delveCommands() []*Command { return nil }

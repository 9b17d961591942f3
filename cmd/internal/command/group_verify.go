package command

func verifyCommands() []*Command { return nil }

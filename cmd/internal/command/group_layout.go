package command

func layoutCommands() []*Command { return nil }

package command

func actorCommands() []*Command { return nil }

package command

func stackCommands() []*Command { return nil }

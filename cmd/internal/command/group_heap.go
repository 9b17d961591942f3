package command

func heapCommands() []*Command { return nil }

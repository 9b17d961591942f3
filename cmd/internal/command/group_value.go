package command

func valueCommands() []*Command { return []*Command{printCommand(), globalsCommand()} }

func exploreCommands() []*Command { return nil }

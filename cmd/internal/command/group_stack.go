package command

func stackCommands() []*Command { return []*Command{stackCommand()} }

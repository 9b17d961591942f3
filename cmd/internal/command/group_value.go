package command

func valueCommands() []*Command {
	return []*Command{printCommand(), explainCommand(), globalsCommand()}
}

func exploreCommands() []*Command { return []*Command{demoCommand(), shellCommand(), webCommand()} }

# Adds `ocaml` to the terminal of a stock dlv. Starlark can neither start a
# program nor open a socket, so it talks to camlscope through two named pipes.

def command_ocaml(args):
    """Runs a command of camlscope on the stopped process.

	ocaml <command> [arguments]

`ocaml help` lists the commands."""
    s = state().State
    lines = [args, "%d %d %d" % (s.Pid, s.CurrentThread.ID, cur_scope().Frame)]
    for thread in s.Threads:
        regs = registers(thread.ID).Regs
        lines.append(" ".join([str(thread.ID)] + ["%s:%d:%s" % (r.Name, r.DwarfNumber, r.Value.split()[0]) for r in regs if r.Value]))
    write_file(folder + "/request", "\n".join(lines))
    reply = read_file(folder + "/reply")
    if reply:
        print(reply.removesuffix("\n"))

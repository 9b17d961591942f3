# Delve makes a command of each function here, and its help of the docstring.

def command_ocaml(args):
    """Runs a command of camlscope on the stopped process.

	ocaml <command> [arguments]

The commands are those of the command line, without TARGET. Expressions may use
the selected frame's parameters, and C variables that hold OCaml values.

	ocaml print order.item
	ocaml print $rax --type 'int list'
	ocaml top
	ocaml help"""
    camlscope_run(args, cur_scope().Frame)

def command_catch(args):
    """Stops where an OCaml exception is raised.

	catch [-uncaught] [names] [if <condition>]

Without names, any exception stops the program. With -uncaught, only one that is
about to end it does. Only raises in code built with -g, and in C, can be seen.

	catch Not_found Shop.Sold_out"""
    dlv_command("break", camlscope_catch(args))

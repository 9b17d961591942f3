# Delve makes a command of each function here, and its help of the docstring.

def command_ocaml(args):
    """Runs a command of camlscope on the stopped process.

	ocaml <command> [arguments]

The commands are those of the command line, without TARGET. Expressions may use
the selected frame's variables, and C variables that hold OCaml values.

	ocaml print order.item
	ocaml print $rax --type 'int list'
	ocaml top
	ocaml help"""
    camlscope_run(args, cur_scope().Frame)

def command_catch(args):
    """Stops where an OCaml exception is raised.

	catch [-own|-uncaught] [names] [if <condition>]

Without names, any exception stops the program. With -own, only one that is raised
in your own code or is on its way there. With -uncaught, only one that will end the
program, where it is raised. Only raises in code built with -g, and in C, can be seen.

	catch Not_found Shop.Sold_out"""
    dlv_command("break", camlscope_catch(args))

def command_watch(args):
    """Stops when a field, an element of an array or a ref is assigned to.

	watch [-r|-w|-rw] <path>

It shows the old value, the new one and the writer, in OCaml or in C, and follows
the block when the collector moves it. With -rw, a read stops the program too.
A variable of C or Go is watched as in Delve.

	watch account.balance"""
    print(camlscope_watch(args, cur_scope().Frame))

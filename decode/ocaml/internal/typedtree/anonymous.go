package typedtree

// An Anonymous is a function without a name.
type Anonymous struct {
	Func *Func
	Case *Case // the innermost around it that is one of several, or nil
}

// Anonymous returns the functions that native code calls "fun", in the order in which closure
// conversion meets them, except that it may take the cases of a match in any order.
func (u *Unit) Anonymous() (all []Anonymous) {
	var visit func(e *Expr, in *Case)
	visit = func(e *Expr, in *Case) {
		child := func(e *Expr) { visit(e, in) }
		switch {
		case e == nil:
		case e.Kind == Function:
			if e.Func.Var == nil && u.Environment(e.Func, Native).Known {
				all = append(all, Anonymous{e.Func, in})
			}
			for _, p := range e.Func.Params {
				child(p.Default)
			}
			child(e.Func.Body)
		case e.Kind == Apply:
			for _, arg := range e.Args[1:] {
				child(arg)
			}
			child(e.Args[0])
		case len(e.Cases) > 1:
			child(e.Args[0])
			for i, c := range e.Cases {
				visit(c.Guard, &e.Cases[i])
				visit(c.Body, &e.Cases[i])
			}
		default:
			e.Children(child)
		}
	}
	visit(u.Top.Body, nil)
	return all
}

package typedtree

// An identifier tells the variables of a unit apart.
type identifier struct {
	name  string
	stamp int
}

// Variable returns the one that the compiler gave a name and a stamp, or nil. A variable
// that the compiler made for a parameter is returned without a name.
func (u *Unit) Variable(name string, stamp int) *Var {
	if v := u.variables()[identifier{name, stamp}]; v != nil {
		return v
	}
	return u.variables()[identifier{stamp: stamp}]
}

func (u *Unit) indexVariables() map[identifier]*Var {
	all := map[identifier]*Var{}
	for _, f := range u.Funcs {
		for _, v := range f.Vars {
			all[identifier{v.Name, v.Stamp}] = v
		}
		for _, p := range f.Params {
			if p.Stamp != 0 && p.Pattern.Whole() == nil {
				all[identifier{stamp: p.Stamp}] = &Var{Type: p.Type, In: f}
			}
		}
	}
	return all
}

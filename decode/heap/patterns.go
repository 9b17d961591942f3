package heap

// sharedPrefix starts the path of what has no one owner.
const sharedPrefix = "shared: "

// name sets an entry's path and pattern.
func (t *Tree) name(e *entry) {
	if e.path != "" {
		return
	}
	defer t.economiseOn(e)()
	if len(e.heads) == 0 {
		e.path = "shared by " + sharers(t.holderNames(e.owners))
		e.pattern = e.path
		return
	}
	prefix := ""
	if e.shared {
		prefix = sharedPrefix
	}
	if collection, ok := t.restOf(e); ok {
		whole := t.names.trail(collection)
		e.path, e.pattern = elide(whole.String()), elide(t.names.pattern(whole))
		return
	}
	first := t.names.trail(e.first())
	switch p := e.parent; {
	case first.function && len(e.heads) > 1 && len(p.heads) > 0 && t.isStack(p.first()): // the first variable does not stand for the others
	case first.function && (len(p.heads) == 0 || t.names.trail(p.first()).root != first.root):
		e.pattern = t.names.pattern(first)
		e.path = e.pattern
		if len(e.heads) == 1 {
			e.path = first.String()
		}
		return
	case first.function:
		prefix = ""
	case e.root != "":
		if !t.a.isHolder(e.first()) { // it is one root, whose name is now final
			e.root = first.root
		}
		e.path, e.pattern = e.root, e.root
		return
	}
	// A root of a holder has a name of its own, as has what no holder retains.
	if p := e.parent; len(p.heads) > 0 && (len(e.heads) > 1 || !t.a.isHolder(t.parent[e.first()])) {
		t.name(p)
		step := t.stepTo(e.first())
		if p.arrays {
			step = Elided
		}
		e.path, e.pattern = p.extend(p.path, step), p.extend(p.pattern, step)
	} else if len(e.heads) > 1 {
		e.pattern = prefix + first.common(t.names.trail(e.heads[len(e.heads)-1]))
		e.path = e.pattern
	} else {
		e.pattern = prefix + first.String()
	}
	if len(e.heads) == 1 {
		e.path = prefix + first.String()
	}
}

func sharers(holders []string) string {
	if len(holders) == maxOwners {
		return holders[0] + ", " + holders[1] + " and others"
	}
	return holders[0] + " and " + holders[1]
}

// extend adds to a path of e the way to one of its children.
func (e *entry) extend(path, step string) string {
	path += e.inner
	if e.linked {
		path = elide(path)
	}
	if e.linked && step == Elided {
		return path
	}
	return path + step
}

// stepTo returns the step from v's dominator to v or any block in its place.
func (t *Tree) stepTo(v node) string {
	if t.weights[v].slot() >= anySlot {
		return Elided
	}
	u := t.parent[v]
	_, step := t.names.advance(t.names.trail(u), u, v)
	return step
}
